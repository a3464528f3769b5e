// RUN: rf-opt %s --rf-arrange-products | FileCheck %s
// RUN: rf-opt %s --rf-arrange-products=pack-weights=false | FileCheck %s --check-prefix=PLAIN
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
!NF = !rf.tensor<[#N, #F], f32>
!FN = !rf.tensor<[#F, #N], f32>

// CHECK-DAG: #tile = #rf.dim<"tile", 2, auto>
// CHECK-DAG: #lane = #rf.dim<"lane", 64, auto>

// CHECK-LABEL: func @weights_go_right_and_are_packed_once(
//       CHECK:   %[[TILES:.+]] = rf.gather %arg2 {{.*}} unchecked {{.*}} -> !rf.tensor<[#tile, #F, #lane], f32>
//       CHECK:   %[[W:.+]] = rf.gather %[[TILES]] {{.*}} along [#tile, #lane] in_bounds
//  CHECK-NEXT:   rf.matmul %arg0, %[[W]]
//  CHECK-NEXT:   rf.matmul %arg1, %[[W]]
// PLAIN-LABEL: func @weights_go_right_and_are_packed_once(
//  PLAIN-NEXT:   rf.matmul %arg0, %arg2
func.func @weights_go_right_and_are_packed_once(%x: !BTF, %y: !BTF, %w: !FN {rf.weight}, %b: !B, %t: !T) -> (!BTN, !BTN) {
  %0 = rf.matmul %w, %x over [#F] : !FN, !BTF -> !BTN
  %1 = rf.matmul %y, %w over [#F] : !BTF, !FN -> !BTN
  return %0, %1 : !BTN, !BTN
}

// CHECK-LABEL: func @an_updated_weight_is_not_packed(
//  CHECK-NEXT:   rf.matmul %arg0, %arg1
func.func @an_updated_weight_is_not_packed(%x: !BTF, %w: !FN {rf.name = "w", rf.weight}, %b: !B, %t: !T) -> (!BTN, !FN {rf.name = "w", rf.weight}) {
  %0 = rf.matmul %x, %w over [#F] : !BTF, !FN -> !BTN
  %1 = rf.activation neg %w : !FN -> !FN
  return %0, %1 : !BTN, !FN
}

// CHECK-LABEL: func @a_sum_over_frames_follows_its_result(
//  CHECK-NEXT:   rf.matmul %arg0, %arg1
//  CHECK-NEXT:   rf.matmul %arg1, %arg0
func.func @a_sum_over_frames_follows_its_result(%x: !BTF, %y: !BTN, %b: !B, %t: !T) -> (!FN, !NF) {
  %0 = rf.matmul %y, %x over [#B, #T] : !BTN, !BTF -> !FN
  %1 = rf.matmul %x, %y over [#B, #T] : !BTF, !BTN -> !FN
  %2 = rf.transpose %1 : !FN -> !NF
  return %0, %2 : !FN, !NF
}
