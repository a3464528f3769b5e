// RUN: rf-opt %s --rf-normalize-loops | FileCheck %s --check-prefix=NORMAL
// RUN: rf-opt %s --rf-append-in-place | FileCheck %s --check-prefix=APPEND
// RUN: rf-opt %s --rf-append-in-place --rf-index-caches | FileCheck %s --check-prefix=INDEX
// RUN: rf-opt %s --rf-to-core --rf-hoist-invariants | FileCheck %s --check-prefix=HOIST
// RUN: rf-opt %s --rf-to-core --rf-skip-finished | FileCheck %s --check-prefix=SKIP
// RUN: rf-opt %s --rf-to-core --rf-hoist-invariants --rf-form-kernels --rf-plan-memory \
// RUN:   | FileCheck %s --check-prefix=PLAN
#B = #rf.dim<"batch", batch>
#F = #rf.dim<"in", 128>
#G = #rf.dim<"out", 128>
#H = #rf.dim<"history">
#H1 = #rf.dim<"longer">
#R = #rf.dim<"steps">
!C = !rf.tensor<[], i1>
!N = !rf.tensor<[], i32>
!M = !rf.tensor<[#B], i1>
!X = !rf.tensor<[#B, #F], f32>
!Y = !rf.tensor<[#B, #G], f32>
!W = !rf.tensor<[#F, #G], f32>
!Cache = !rf.tensor<[#B, #H, #F], f32>
!Longer = !rf.tensor<[#B, #H1, #F], f32>

// NORMAL-LABEL: func @branch(
//       NORMAL:   %[[FIRST:.+]] = rf.while %arg0,
//       NORMAL:     rf.activation exp
//       NORMAL:   %[[ELSE:.+]] = rf.activation logical_not %arg0
//       NORMAL:   rf.while %[[ELSE]], %[[FIRST]]
//  HOIST-LABEL: func @branch(
//        HOIST:   rf.while
//        HOIST:     rf.activation exp
func.func @branch(%c: !C, %x: !X, %b: !rf.dim<#B>) -> !X {
  %y = rf.if %c : !C -> !X {
    %e = rf.activation exp %x : !X -> !X
    rf.yield %e : !X
  } else {
    rf.yield %x : !X
  }
  return %y : !X
}

// NORMAL-LABEL: func @unused_and_unchanged(
//       NORMAL:   %[[Y:[0-9]+]] = rf.while %arg0, %arg1 :
//   NORMAL-NOT:     tanh
//       NORMAL:     rf.activation exp %arg1
//  HOIST-LABEL: func @unused_and_unchanged(
//        HOIST:   rf.activation exp
//        HOIST:   rf.while
//   PLAN-LABEL: func @unused_and_unchanged(
//         PLAN:   rf.activation exp
//         PLAN:   rf.while
//     PLAN-NOT:     rf.activation exp
//         PLAN:   return
func.func @unused_and_unchanged(%c: !C, %x: !X, %b: !rf.dim<#B>) -> !X {
  %y:3 = rf.while %c, %x, %x, %x : !C, !X, !X, !X -> !X, !X, !X {
  ^bb0(%sum: !X, %same: !X, %unused: !X):
    %e = rf.activation exp %same : !X -> !X
    %next = rf.combine add %sum, %e : !X, !X -> !X
    %other = rf.activation tanh %unused : !X -> !X
    rf.yield %c, %next, %same, %other : !C, !X, !X, !X
  }
  return %y#0 : !X
}

// HOIST-LABEL: func @lengths_that_may_be_negative_stay(
//       HOIST:   rf.while
//       HOIST:     rf.bind_dim
func.func @lengths_that_may_be_negative_stay(%c: !C, %n: !N) -> !N {
  %y = rf.while %c, %n : !C, !N -> !N {
  ^bb0(%a: !N):
    %h = rf.bind_dim %n : !N -> !rf.dim<#H>
    %size = rf.dim_extent %h : !rf.dim<#H> -> !N
    rf.yield %c, %size : !C, !N
  }
  return %y : !N
}

// The growing dim becomes the outermost, and no kernel in the loop copies the cache.
// APPEND-LABEL: func @cache(
//       APPEND:   rf.append
//   PLAN-LABEL: func @cache(
//         PLAN:   rf.while
//    PLAN-NEXT:   ^bb0({{.*}}!rf.tensor<[#history, #batch, #in], f32>):
//     PLAN-NOT:     rf.keep {{.*}}#{{history|longer}}
//         PLAN:     %[[LONGER:.+]] = rf.append
//     PLAN-NOT:     rf.keep {{.*}}#{{history|longer}}
//         PLAN:     rf.yield {{.*}}, %[[LONGER]] :
func.func @cache(%c: !C, %x: !X, %b: !rf.dim<#B>) -> !rf.tensor<[#B, #R, #F], f32> {
  %g = rf.static_dim : !rf.dim<#G>
  %start = rf.expand_dims %x by [#G] : !X -> !rf.tensor<[#B, #G, #F], f32>
  %r, %y = rf.while %c, %g, %start : !C, !rf.dim<#G>, !rf.tensor<[#B, #G, #F], f32> -> !rf.dim<#R>, !rf.tensor<[#B, #R, #F], f32> {
  ^bb0(%h: !rf.dim<#H>, %a: !Cache):
    %zero = rf.constant 0 : i32
    %h1 = rf.derive_dim add %h, 1 : !rf.dim<#H> -> !rf.dim<#H1>
    %next = rf.pad constant %a along [#H] into [#H1](%h1) left %zero fill %x : !Cache, !N fill !X -> !Longer
    rf.yield %c, %h1, %next : !C, !rf.dim<#H1>, !Longer
  }
  return %y : !rf.tensor<[#B, #R, #F], f32>
}

// APPEND-LABEL: func @longer_padding_is_no_append(
//   APPEND-NOT:   rf.append
//       APPEND:   return
func.func @longer_padding_is_no_append(%c: !C, %x: !X, %b: !rf.dim<#B>) -> !rf.tensor<[#B, #R], f32> {
  %f = rf.static_dim : !rf.dim<#F>
  %r, %y = rf.while %c, %f, %x : !C, !rf.dim<#F>, !X -> !rf.dim<#R>, !rf.tensor<[#B, #R], f32> {
  ^bb0(%h: !rf.dim<#H>, %a: !rf.tensor<[#B, #H], f32>):
    %zero = rf.constant 0 : i32
    %h1 = rf.derive_dim add %h, 2 : !rf.dim<#H> -> !rf.dim<#H1>
    %next = rf.pad constant %a along [#H] into [#H1](%h1) left %zero : !rf.tensor<[#B, #H], f32>, !N -> !rf.tensor<[#B, #H1], f32>
    rf.yield %c, %h1, %next : !C, !rf.dim<#H1>, !rf.tensor<[#B, #H1], f32>
  }
  return %y : !rf.tensor<[#B, #R], f32>
}

// SKIP-LABEL: func @finished_sequences(
//       SKIP:   rf.bind_dim {{.*}} -> !rf.dim<#active>
//       SKIP:   rf.matmul {{.*}} -> !rf.tensor<[#batch, #active, #out], f32>
func.func @finished_sequences(%c: !C, %m: !M, %x: !X, %y: !Y, %w: !W, %b: !rf.dim<#B>) -> !Y {
  %z = rf.while %c, %y : !C, !Y -> !Y {
  ^bb0(%old: !Y):
    %new = rf.matmul %x, %w over [#F] : !X, !W -> !Y
    %next = rf.where %m, %new, %old : !M, !Y, !Y -> !Y
    rf.yield %c, %next : !C, !Y
  }
  return %z : !Y
}

// SKIP-LABEL: func @mask_of_the_finished(
//       SKIP:   rf.activation logical_not %arg1
//       SKIP:   rf.matmul {{.*}} -> !rf.tensor<[#batch, #active{{.*}}, #out], f32>
func.func @mask_of_the_finished(%c: !C, %m: !M, %x: !X, %y: !Y, %w: !W, %b: !rf.dim<#B>) -> !Y {
  %z = rf.while %c, %y : !C, !Y -> !Y {
  ^bb0(%old: !Y):
    %new = rf.matmul %x, %w over [#F] : !X, !W -> !Y
    %next = rf.where %m, %old, %new : !M, !Y, !Y -> !Y
    rf.yield %c, %next : !C, !Y
  }
  return %z : !Y
}

// SKIP-LABEL: func @product_that_all_need(
//   SKIP-NOT:   active
func.func @product_that_all_need(%c: !C, %m: !M, %x: !X, %y: !Y, %w: !W, %b: !rf.dim<#B>) -> (!Y, !Y) {
  %z:2 = rf.while %c, %y, %y : !C, !Y, !Y -> !Y, !Y {
  ^bb0(%old: !Y, %last: !Y):
    %new = rf.matmul %x, %w over [#F] : !X, !W -> !Y
    %next = rf.where %m, %new, %old : !M, !Y, !Y -> !Y
    rf.yield %c, %next, %new : !C, !Y, !Y
  }
  return %z#0, %z#1 : !Y, !Y
}

// INDEX-LABEL: func @beam(
//       INDEX:   ^bb0({{.*}}!rf.tensor<[#batch, #history, #slot, #in], f32>, {{.*}}!rf.tensor<[#history, #batch, #beam], i32>):
//       INDEX:     %[[ROWS:.+]] = rf.append {{.*}} f32>{{$}}
//       INDEX:     rf.yield {{.*}}, %[[ROWS]],
#K = #rf.dim<"beam", 4>
!Rows = !rf.tensor<[#B, #K, #F], f32>
!Origins = !rf.tensor<[#B, #K], i32>
!Before = !rf.tensor<[#B, #H, #K, #F], f32>
!After = !rf.tensor<[#B, #H1, #K, #F], f32>
func.func @beam(%c: !C, %x: !Rows, %origins: !Origins, %b: !rf.dim<#B>) -> !rf.tensor<[#B, #R, #K, #F], f32> {
  %g = rf.static_dim : !rf.dim<#G>
  %start = rf.expand_dims %x by [#G] : !Rows -> !rf.tensor<[#B, #G, #K, #F], f32>
  %r, %y = rf.while %c, %g, %start : !C, !rf.dim<#G>, !rf.tensor<[#B, #G, #K, #F], f32> -> !rf.dim<#R>, !rf.tensor<[#B, #R, #K, #F], f32> {
  ^bb0(%h: !rf.dim<#H>, %a: !Before):
    %zero = rf.constant 0 : i32
    %h1 = rf.derive_dim add %h, 1 : !rf.dim<#H> -> !rf.dim<#H1>
    %longer = rf.pad constant %a along [#H] into [#H1](%h1) left %zero fill %x : !Before, !N fill !Rows -> !After
    %next = rf.gather %longer at %origins along [#K] : !After, !Origins -> !After
    rf.yield %c, %h1, %next : !C, !rf.dim<#H1>, !After
  }
  return %y : !rf.tensor<[#B, #R, #K, #F], f32>
}
