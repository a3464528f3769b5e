// RUN: rf-opt %s --rf-differentiate | FileCheck %s --implicit-check-not='rf.{{gradient|watch|stop_gradient|scaled_gradient}}'
// RUN: rf-opt %s --rf-to-core | FileCheck %s --check-prefix=CORE --implicit-check-not='rf.{{bucketize|attention}}'
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#S = #rf.dim<"S", per [#B]>
#Both = #rf.dim<"both", per [#B]>
#Half = #rf.dim<"half", per [#B]>
#F = #rf.dim<"F", 16>
#G = #rf.dim<"G", 16>
#H = #rf.dim<"H", 2>
#D = #rf.dim<"D", 8>
#K = #rf.dim<"K", 3>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!S = !rf.dim<#S>
!X = !rf.tensor<[#B, #T, #F], f32>
!Y = !rf.tensor<[#B, #T, #G], f32>
!Source = !rf.tensor<[#B, #S, #F], f32>
!Weights = !rf.tensor<[#F, #G], f32>
!Filter = !rf.tensor<[#G, #F, #K], f32>
!Index = !rf.tensor<[], i32>

// CHECK-LABEL: func @markers_go_without_a_gradient(
//  CHECK-NEXT:   return %arg0
//  CORE-LABEL: func @markers_go_without_a_gradient(
func.func @markers_go_without_a_gradient(%x: !X, %b: !B, %t: !T) -> !X {
  %0 = rf.watch %x : !X
  %1 = rf.stop_gradient %0 : !X
  %2 = rf.scaled_gradient %1 scale %x : !X, !X
  return %2 : !X
}

// CHECK-LABEL: func @only_the_sources_get_a_product(
//  CHECK-NEXT:   %[[SUM:.+]] = rf.matmul %arg0, %arg2 over [#B, #T]
//  CHECK-NEXT:   return %[[SUM]]
//  CORE-LABEL: func @only_the_sources_get_a_product(
func.func @only_the_sources_get_a_product(%x: !X, %w: !Weights, %g: !Y, %b: !B, %t: !T) -> !Weights {
  %y = rf.matmul %x, %w over [#F] : !X, !Weights -> !Y
  %0 = rf.gradient %y seeds %g wrt %w : !Y -> !Weights
  return %0 : !Weights
}

// CHECK-LABEL: func @nothing_is_computed_behind_a_stop(
//   CHECK-NOT:   rf.activation
//       CHECK:   return
//  CORE-LABEL: func @nothing_is_computed_behind_a_stop(
func.func @nothing_is_computed_behind_a_stop(%x: !X, %b: !B, %t: !T) -> !X {
  %0 = rf.activation sin %x : !X -> !X
  %1 = rf.stop_gradient %0 : !X
  %2 = rf.gradient %1 wrt %x : !X -> !X
  return %2 : !X
}

// CHECK-LABEL: func @a_mask_costs_nothing(
//  CHECK-NEXT:   return %arg1
//  CORE-LABEL: func @a_mask_costs_nothing(
func.func @a_mask_costs_nothing(%x: !X, %g: !X, %b: !B, %t: !T) -> !X {
  %at = rf.iota %t : !rf.tensor<[#T], i32>
  %end = rf.dim_size %t : !T -> !rf.tensor<[#B], i32>
  %mask = rf.compare less %at, %end : !rf.tensor<[#T], i32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B, #T], i1>
  %zero = rf.constant 0.0 : f32
  %y = rf.where %mask, %x, %zero : !rf.tensor<[#B, #T], i1>, !X, !rf.tensor<[], f32> -> !X
  %0 = rf.gradient %y seeds %g wrt %x : !X -> !X
  return %0 : !X
}

// CHECK-LABEL: func @views_need_no_scatter(
//   CHECK-NOT:   rf.scatter
//       CHECK:   return
//  CORE-LABEL: func @views_need_no_scatter(
func.func @views_need_no_scatter(%x: !X, %y: !Source, %w: !Filter, %n: !Index, %b: !B, %t: !T, %s: !S) -> (!X, !Source) {
  %both = rf.derive_dim add %t, %s : !T, !S -> !rf.dim<#Both>
  %half = rf.derive_dim ceildiv %t, 2 : !T -> !rf.dim<#Half>
  %0 = rf.reshape %x along [#F] into [#H, #D] : !X -> !rf.tensor<[#B, #T, #H, #D], f32>
  %1 = rf.activation exp %0 : !rf.tensor<[#B, #T, #H, #D], f32> -> !rf.tensor<[#B, #T, #H, #D], f32>
  %2 = rf.reshape %1 along [#D, #H] into [#F] : !rf.tensor<[#B, #T, #H, #D], f32> -> !X
  %3 = rf.slice %2 along [#T] into [#T](%t) start %n step -1 : !X, !Index -> !X
  %4 = rf.pad constant %3 along [#T] into [#T](%t) left %n : !X, !Index -> !X
  %5 = rf.concat %4, %y along [#T, #S] into [#Both](%both) : !X, !Source -> !rf.tensor<[#B, #Both, #F], f32>
  %6 = rf.conv %x, %w along [#T] into [#Half](%half) taps [#K] channels [#F, #F] strides [2] dilations [1] padding [1] : !X, !Filter -> !rf.tensor<[#B, #Half, #G], f32>
  %7 = rf.pool max %x along [#T] into [#Half](%half) sizes [3] strides [2] dilations [1] padding [1] : !X -> !rf.tensor<[#B, #Half, #F], f32>
  %8:2 = rf.gradient %5, %6, %7 wrt %x, %y : !rf.tensor<[#B, #Both, #F], f32>, !rf.tensor<[#B, #Half, #G], f32>, !rf.tensor<[#B, #Half, #F], f32> -> !X, !Source
  return %8#0, %8#1 : !X, !Source
}

// CHECK-LABEL: func @an_unstrided_convolution_gives_a_convolution(
//       CHECK:   %[[WINDOWS:.+]] = rf.gather %arg2
//       CHECK:   rf.matmul %[[WINDOWS]], %arg1 over [#K, #G]
//   CHECK-NOT:   rf.reduce
//       CHECK:   return
//  CORE-LABEL: func @an_unstrided_convolution_gives_a_convolution(
func.func @an_unstrided_convolution_gives_a_convolution(%x: !X, %w: !Filter, %g: !Y, %b: !B, %t: !T) -> !X {
  %y = rf.conv %x, %w along [#T] into [#T](%t) taps [#K] channels [#F, #F] strides [1] dilations [1] padding [1] : !X, !Filter -> !Y
  %0 = rf.gradient %y seeds %g wrt %x : !Y -> !X
  return %0 : !X
}

// CHECK-LABEL: func @an_embedding_gives_a_scatter(
//       CHECK:   rf.scatter sum %arg2 at %arg1 over [#B, #T] into [#G]
//  CORE-LABEL: func @an_embedding_gives_a_scatter(
//        CORE:   rf.bucketize
func.func @an_embedding_gives_a_scatter(%w: !Weights, %labels: !rf.tensor<[#B, #T], i32>, %g: !X, %b: !B, %t: !T) -> !Weights {
  %y = rf.gather %w at %labels along [#G] : !Weights, !rf.tensor<[#B, #T], i32> -> !X
  %0 = rf.gradient %y seeds %g wrt %w : !X -> !Weights
  return %0 : !Weights
}

// CHECK-LABEL: func @picking_one_class_needs_no_scatter(
//   CHECK-NOT:   rf.scatter
//       CHECK:   rf.compare equal
//   CHECK-NOT:   rf.scatter
//       CHECK:   return
//  CORE-LABEL: func @picking_one_class_needs_no_scatter(
func.func @picking_one_class_needs_no_scatter(%x: !X, %labels: !rf.tensor<[#B, #T], i32>, %b: !B, %t: !T) -> !X {
  %y = rf.gather %x at %labels along [#F] : !X, !rf.tensor<[#B, #T], i32> -> !rf.tensor<[#B, #T], f32>
  %0 = rf.gradient %y wrt %x : !rf.tensor<[#B, #T], f32> -> !X
  return %0 : !X
}

!Scores = !rf.tensor<[#B, #T, #S], f32>

// The backward pass has scores of its own, after the pause.
// CHECK-LABEL: func @attention_stays_fused(
//  CORE-LABEL: func @attention_stays_fused(
//        CORE:   %[[SCORES:.+]] = rf.matmul %arg0, %arg1 over [#F]
//        CORE:   rf.attention %[[SCORES]], %arg2
//        CORE:   rf.pause
//    CORE-NOT:   %[[SCORES]]{{[ ,]}}
//        CORE:   rf.matmul %arg0, %arg1 over [#F]
//    CORE-NOT:   %[[SCORES]]{{[ ,]}}
//        CORE:   return
func.func @attention_stays_fused(%q: !X, %k: !Source, %v: !rf.tensor<[#B, #S, #G], f32>, %b: !B, %t: !T, %s: !S) -> (!Y, !X, !Source) {
  %scores = rf.matmul %q, %k over [#F] : !X, !Source -> !Scores
  %weights = rf.softmax %scores over [#S] : !Scores
  %y = rf.matmul %weights, %v over [#S] : !Scores, !rf.tensor<[#B, #S, #G], f32> -> !Y
  %seed = rf.pause %y answered [0] : !Y -> !Y
  %0:2 = rf.gradient %y seeds %seed wrt %q, %k : !Y -> !X, !Source
  return %y, %0#0, %0#1 : !Y, !X, !Source
}

// CHECK-LABEL: func @gradients_of_one_output_share_a_sweep
//       CHECK:   rf.activation cos
//   CHECK-NOT:   rf.activation cos
//       CHECK:   return
func.func @gradients_of_one_output_share_a_sweep(%x: !rf.tensor<[], f32>, %y: !rf.tensor<[], f32>)
    -> (!rf.tensor<[], f32>, !rf.tensor<[], f32>) {
  %sum = rf.combine add %x, %y : !rf.tensor<[], f32>, !rf.tensor<[], f32> -> !rf.tensor<[], f32>
  %wave = rf.activation sin %sum : !rf.tensor<[], f32> -> !rf.tensor<[], f32>
  %dx = rf.gradient %wave wrt %x : !rf.tensor<[], f32> -> !rf.tensor<[], f32>
  %dy = rf.gradient %wave wrt %y : !rf.tensor<[], f32> -> !rf.tensor<[], f32>
  return %dx, %dy : !rf.tensor<[], f32>, !rf.tensor<[], f32>
}
