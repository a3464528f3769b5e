// RUN: rf-opt %s --rf-to-core --rf-arrange-products --rf-form-kernels \
// RUN:   | FileCheck %s --implicit-check-not=rf.kernel --implicit-check-not=rf.keep
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#K = #rf.dim<"K", per [#B]>
#F = #rf.dim<"F", 128>
#G = #rf.dim<"G", 256>
#H = #rf.dim<"H", 2>
#D = #rf.dim<"D", 64>
#N = #rf.dim<"N", 100>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!K = !rf.dim<#K>
!I = !rf.tensor<[], i64>
!BTF = !rf.tensor<[#B, #T, #F], f32>
!BTG = !rf.tensor<[#B, #T, #G], f32>
!BTN = !rf.tensor<[#B, #T, #N], f32>
!FG = !rf.tensor<[#F, #G], f32>
!FN = !rf.tensor<[#F, #N], f32>
!BKF = !rf.tensor<[#B, #K, #F], f32>
!BTK = !rf.tensor<[#B, #T, #K], f32>
!F = !rf.tensor<[#F], f32>
!BT = !rf.tensor<[#B, #T], f32>

// CHECK-LABEL: func @a_gate_and_a_residual_share_the_kernel_of_their_matmuls(
//       CHECK:   rf.kernel at_load
//       CHECK:     rf.keep
//       CHECK:   rf.kernel at_load
//       CHECK:     rf.keep
//       CHECK:   rf.kernel parallel [#B, #T, #G]
// CHECK-COUNT-2:   rf.matmul
//       CHECK:     rf.activation silu
//       CHECK:     rf.combine add
//       CHECK:     rf.keep
func.func @a_gate_and_a_residual_share_the_kernel_of_their_matmuls(%x: !BTF, %r: !BTG, %v: !FG {rf.weight}, %w: !FG {rf.weight}, %b: !B, %t: !T) -> !BTG {
  %0 = rf.matmul %x, %v over [#F] : !BTF, !FG -> !BTG
  %1 = rf.activation silu %0 : !BTG -> !BTG
  %2 = rf.matmul %x, %w over [#F] : !BTF, !FG -> !BTG
  %3 = rf.combine mul %1, %2 : !BTG, !BTG -> !BTG
  %4 = rf.combine add %3, %r : !BTG, !BTG -> !BTG
  return %4 : !BTG
}

// CHECK-LABEL: func @attention_is_one_kernel_that_stores_no_scores(
//       CHECK:   rf.kernel parallel [#B, #T]
//       CHECK:     rf.matmul
//       CHECK:     rf.activation tanh
//       CHECK:     rf.attention
//       CHECK:     rf.keep
func.func @attention_is_one_kernel_that_stores_no_scores(%q: !BTF, %k: !BKF, %b: !B, %t: !T, %s: !K) -> !BTF {
  %0 = rf.matmul %q, %k over [#F] : !BTF, !BKF -> !BTK
  %1 = rf.activation tanh %0 : !BTK -> !BTK
  %2 = rf.softmax %1 over [#K] : !BTK
  %3 = rf.matmul %2, %k over [#K] : !BTK, !BKF -> !BTF
  return %3 : !BTF
}

// CHECK-LABEL: func @scores_that_are_returned_have_their_own_kernel(
//       CHECK:   rf.kernel
//       CHECK:     rf.matmul
// CHECK-COUNT-2:   rf.keep
//       CHECK:   rf.kernel
//  CHECK-NEXT:     rf.attention
//       CHECK:     rf.keep
func.func @scores_that_are_returned_have_their_own_kernel(%q: !BTF, %k: !BKF, %b: !B, %t: !T, %s: !K) -> (!BTF, !BTK) {
  %0 = rf.matmul %q, %k over [#F] : !BTF, !BKF -> !BTK
  %1 = rf.attention %0, %k over [#K] : !BTK, !BKF -> !BTF
  return %1, %0 : !BTF, !BTK
}

// CHECK-LABEL: func @one_column_is_a_sum_whose_constant_factor_is_made_at_load(
//       CHECK:   rf.kernel at_load
//  CHECK-NEXT:     rf.activation rsqrt
//       CHECK:     rf.keep
//       CHECK:   rf.kernel parallel [#B, #T]
//  CHECK-NEXT:     rf.combine mul
//  CHECK-NEXT:     rf.reduce sum
//       CHECK:     rf.keep
func.func @one_column_is_a_sum_whose_constant_factor_is_made_at_load(%x: !BTF, %w: !F {rf.weight}, %b: !B, %t: !T) -> !BT {
  %0 = rf.activation rsqrt %w : !F -> !F
  %1 = rf.matmul %x, %0 over [#F] : !BTF, !F -> !BT
  return %1 : !BT
}
