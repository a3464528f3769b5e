// RUN: rf-opt %s --rf-to-core --rf-fold-views | FileCheck %s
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
!BTHD = !rf.tensor<[#B, #T, #H, #D], f32>

// CHECK-LABEL: func @halves_of_a_gate_are_matmuls_of_their_own(
//   CHECK-NOT:   rf.gather {{.*}} -> !rf.tensor<[#B, #T, #G]
//       CHECK:   %[[A:.+]] = rf.matmul {{.*}} -> !rf.tensor<[#B, #T, #F], f32>
//       CHECK:   %[[B:.+]] = rf.matmul {{.*}} -> !rf.tensor<[#B, #T, #F], f32>
//  CHECK-NEXT:   rf.combine mul %[[A]], %[[B]]
func.func @halves_of_a_gate_are_matmuls_of_their_own(%x: !BTF, %w: !FG {rf.weight}, %b: !B, %t: !T) -> !BTF {
  %half = rf.constant 128 : i64
  %0 = rf.matmul %x, %w over [#F] : !BTF, !FG -> !BTG
  %1 = rf.slice %0 along [#G] into [#F] : !BTG -> !BTF
  %2 = rf.slice %0 along [#G] into [#F] start %half : !BTG, !I -> !BTF
  %3 = rf.combine mul %1, %2 : !BTF, !BTF -> !BTF
  return %3 : !BTF
}

// CHECK-LABEL: func @a_result_that_is_also_read_whole_stays(
//       CHECK:   %[[ALL:.+]] = rf.matmul
//   CHECK-NOT:   rf.matmul
//       CHECK:   rf.gather %[[ALL]]
func.func @a_result_that_is_also_read_whole_stays(%x: !BTF, %w: !FG {rf.weight}, %b: !B, %t: !T) -> (!BTG, !BTN) {
  %0 = rf.matmul %x, %w over [#F] : !BTF, !FG -> !BTG
  %1 = rf.slice %0 along [#G] into [#N] : !BTG -> !BTN
  return %0, %1 : !BTG, !BTN
}

// CHECK-LABEL: func @an_input_is_not_cut(
//       CHECK:   rf.matmul %arg0, %arg1
func.func @an_input_is_not_cut(%x: !BTF, %w: !FG, %b: !B, %t: !T) -> !BTN {
  %0 = rf.matmul %x, %w over [#F] : !BTF, !FG -> !BTG
  %1 = rf.slice %0 along [#G] into [#N] : !BTG -> !BTN
  return %1 : !BTN
}

// CHECK-LABEL: func @heads_are_summed_unmerged(
//       CHECK:   %[[W:.+]] = rf.gather %arg1
//       CHECK:   rf.matmul %arg0, %[[W]] over [#H, #D]
func.func @heads_are_summed_unmerged(%x: !BTHD, %w: !FN {rf.weight}, %b: !B, %t: !T) -> !BTN {
  %0 = rf.reshape %x along [#H, #D] into [#F] : !BTHD -> !BTF
  %1 = rf.matmul %0, %w over [#F] : !BTF, !FN -> !BTN
  return %1 : !BTN
}

// CHECK-LABEL: func @a_slice_across_two_heads_keeps_the_merge(
//       CHECK:   %[[MERGED:.+]] = rf.gather %arg0
//       CHECK:   rf.gather %[[MERGED]]
func.func @a_slice_across_two_heads_keeps_the_merge(%x: !BTHD, %b: !B, %t: !T) -> !BTN {
  %0 = rf.reshape %x along [#H, #D] into [#F] : !BTHD -> !BTF
  %1 = rf.slice %0 along [#F] into [#N] : !BTF -> !BTN
  return %1 : !BTN
}
