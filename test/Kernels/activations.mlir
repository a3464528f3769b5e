// RUN: rf-opt %s --rf-to-core --rf-form-kernels | FileCheck %s
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 64>
#G = #rf.dim<"G", 256>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!BTF = !rf.tensor<[#B, #T, #F], f32>
!BTG = !rf.tensor<[#B, #T, #G], f32>
!FG = !rf.tensor<[#F, #G], f32>
!G = !rf.tensor<[#G], f32>

// The derivative needs the sum, so the second weight's gradient gets the activation from there.
// CHECK-LABEL: func @an_activation_is_computed_again
//       CHECK:   rf.activation silu
//       CHECK:   rf.pause
//       CHECK:   rf.activation silu
func.func @an_activation_is_computed_again(%x: !BTF, %w: !FG, %bias: !G, %v: !FG, %b: !B, %t: !T)
    -> (!BTF, !FG, !FG) {
  %product = rf.matmul %x, %w over [#F] : !BTF, !FG -> !BTG
  %sum = rf.combine add %product, %bias : !BTG, !G -> !BTG
  %inner = rf.activation silu %sum : !BTG -> !BTG
  %y = rf.matmul %inner, %v over [#G] : !BTG, !FG -> !BTF
  %seed = rf.pause %y answered [0] : !BTF -> !BTF
  %dw, %dv = rf.gradient %y seeds %seed wrt %w, %v : !BTF -> !FG, !FG
  return %y, %dw, %dv : !BTF, !FG, !FG
}

// Its own derivative needs no more than the result, which therefore is the one tensor that stays.
// CHECK-LABEL: func @a_relu_is_stored
//       CHECK:   %[[INNER:.+]] = rf.kernel
//       CHECK:   rf.activation relu
//       CHECK:   rf.pause
//   CHECK-NOT:   rf.activation relu
//       CHECK:   rf.compare less_equal %[[INNER]],
func.func @a_relu_is_stored(%x: !BTF, %w: !FG, %v: !FG, %b: !B, %t: !T) -> (!BTF, !FG, !FG) {
  %product = rf.matmul %x, %w over [#F] : !BTF, !FG -> !BTG
  %inner = rf.activation relu %product : !BTG -> !BTG
  %y = rf.matmul %inner, %v over [#G] : !BTG, !FG -> !BTF
  %seed = rf.pause %y answered [0] : !BTF -> !BTF
  %dw, %dv = rf.gradient %y seeds %seed wrt %w, %v : !BTF -> !FG, !FG
  return %y, %dw, %dv : !BTF, !FG, !FG
}

// CHECK-LABEL: func @a_mask_is_drawn_again
//       CHECK:   rf.combine hash
//       CHECK:   rf.pause
//       CHECK:   rf.combine hash
func.func @a_mask_is_drawn_again(%x: !BTF, %key: !rf.tensor<[], i64>, %b: !B, %t: !T) -> (!BTF, !BTF) {
  %low = rf.constant 0.0 : f32
  %high = rf.constant 1.0 : f32
  %mask = rf.random uniform(%low, %high) key %key over [#B, #T, #F](%b, %t)
      : !rf.tensor<[], f32>, !rf.tensor<[], f32>, !rf.tensor<[], i64> -> !BTF
  %y = rf.combine mul %x, %mask : !BTF, !BTF -> !BTF
  %seed = rf.pause %y answered [0] : !BTF -> !BTF
  %dx = rf.gradient %y seeds %seed wrt %x : !BTF -> !BTF
  return %y, %dx : !BTF, !BTF
}
