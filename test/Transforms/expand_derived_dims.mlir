// RUN: rf-opt %s --rf-expand-derived-dims | FileCheck %s --implicit-check-not=rf.derive_dim
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#V = #rf.dim<"V", 3>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!X = !rf.tensor<[#B, #T], f32>
!Y = !rf.tensor<[#B], f32>
!I = !rf.tensor<[#B, #T], i32>
!J = !rf.tensor<[#B], i32>
#D = #rf.dim<"D", per [#B]>
#E = #rf.dim<"E", per [#B]>
#W = #rf.dim<"W", 6>

// CHECK-LABEL: func @axis_is_bound_to_its_lengths(
//       CHECK:   %[[LENGTHS:.+]] = rf.dim_size %arg1
//       CHECK:   %[[DIFFERENCE:.+]] = rf.combine sub %[[LENGTHS]]
//       CHECK:   %[[STOPPED:.+]] = rf.activation relu %[[DIFFERENCE]]
//       CHECK:   %[[DIM:.+]] = rf.bind_dim %[[STOPPED]] {{.*}} -> !rf.dim<#D>
//       CHECK:   rf.iota %[[DIM]]
func.func @axis_is_bound_to_its_lengths(%b: !B, %t: !T) -> !rf.tensor<[#D], i32> {
  %d = rf.derive_dim sub %t, 3 : !T -> !rf.dim<#D>
  %0 = rf.iota %d : !rf.tensor<[#D], i32>
  return %0 : !rf.tensor<[#D], i32>
}

// CHECK-LABEL: func @lengths_that_label_no_axis_may_be_negative(
//   CHECK-NOT:   rf.bind_dim
//       CHECK:   return
func.func @lengths_that_label_no_axis_may_be_negative(%b: !B, %t: !T) -> !J {
  %d = rf.derive_dim mul -1, %t : !T -> !rf.dim<#D>
  %e = rf.derive_dim add %d, 3 : !rf.dim<#D> -> !rf.dim<#E>
  %0 = rf.dim_size %e : !rf.dim<#E> -> !J
  return %0 : !J
}

// CHECK-LABEL: func @static_derivation_is_a_static_dim(
//  CHECK-NEXT:   rf.static_dim : !rf.dim<#W>
func.func @static_derivation_is_a_static_dim() -> !rf.tensor<[], i32> {
  %v = rf.static_dim : !rf.dim<#V>
  %w = rf.derive_dim mul %v, 2 : !rf.dim<#V> -> !rf.dim<#W>
  %0 = rf.dim_size %w : !rf.dim<#W> -> !rf.tensor<[], i32>
  return %0 : !rf.tensor<[], i32>
}
