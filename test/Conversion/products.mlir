// RUN: rf-opt %s --rf-to-linalg | mlir-opt | FileCheck %s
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
!GN = !rf.tensor<[#G, #N], f32>

// Each weight is given up as soon as it is packed.
// CHECK-LABEL: func private @main_load(
//       CHECK:   call @rf_input
//       CHECK:   call @rf_release_weight
//       CHECK:   call @rf_input
//       CHECK:   call @rf_release_weight

// The hidden layer takes memory for the valid frames only.
// CHECK-LABEL: func private @main_call(
//       CHECK:   %[[FRAMES:.+]] = call @rf_dim_total
//       CHECK:   arith.minsi %[[FRAMES]]
//       CHECK:   call @rf_workspace

// The input has padding, so its rows are copied. Those of the second layer are a matrix already.
//       CHECK: call @rf_thread_count
//       CHECK: scf.forall
//       CHECK:   linalg.generic
//       CHECK:   linalg.matmul
//       CHECK:   math.tanh
//       CHECK: call @rf_thread_count
//       CHECK: scf.forall
//   CHECK-NOT:   linalg.generic
//       CHECK:   linalg.matmul
func.func @main(%x: !BTF, %v: !FG {rf.weight}, %w: !GN {rf.weight}, %b: !B, %t: !T) -> !BTN {
  %0 = rf.matmul %x, %v over [#F] : !BTF, !FG -> !BTG
  %1 = rf.activation tanh %0 : !BTG -> !BTG
  %2 = rf.matmul %1, %w over [#G] : !BTG, !GN -> !BTN
  return %2 : !BTN
}
