// RUN: rf-opt %s --rf-to-linalg -o %t
// RUN: mlir-opt %t --canonicalize --convert-linalg-to-loops -o /dev/null
// RUN: mlir-opt %t | FileCheck %s --implicit-check-not='!rf.' --implicit-check-not='xi1>'
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 512>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!BTF = !rf.tensor<[#B, #T, #F], f32>
!BT = !rf.tensor<[#B, #T], f32>
!BF = !rf.tensor<[#B, #F], f32>
!TB = !rf.tensor<[#T, #B], f32>
!BFT = !rf.tensor<[#B, #F, #T], f32>
!Index = !rf.tensor<[#B, #T], i32>

// CHECK-LABEL: func private @loops_end_at_the_length_kernel(
//       CHECK:   scf.forall
//       CHECK:     memref.load %{{.+}} : memref<?xi32>
//       CHECK:     %[[VALID:.+]] = arith.minsi
//       CHECK:     scf.if
//       CHECK:       memref.reinterpret_cast {{.*}} sizes: [%[[VALID]], 512], strides: [512, 1]
//       CHECK:       linalg.generic
//       CHECK:         arith.negf
//       CHECK:     linalg.fill
// CHECK-LABEL: func @loops_end_at_the_length() attributes {rf.signature = "{
//       CHECK:   call @rf_dim_lengths
//       CHECK:   call @rf_input(
//       CHECK:   call @rf_output
//       CHECK:   call @loops_end_at_the_length_kernel
func.func @loops_end_at_the_length(%x: !BTF, %b: !B, %t: !T) -> !BTF {
  %0 = rf.activation neg %x : !BTF -> !BTF
  return %0 : !BTF
}

// CHECK-LABEL: func private @inner_loop_follows_memory_kernel(
//       CHECK:   iterator_types = ["reduction", "parallel"]
//       CHECK:     arith.maximumf
// CHECK-LABEL: func private @inner_loop_follows_feature_major_memory_kernel(
//       CHECK:   iterator_types = ["parallel", "reduction"]
//       CHECK:     arith.maximumf
func.func @inner_loop_follows_memory(%x: !BTF, %b: !B, %t: !T) -> !BT {
  %0 = rf.reduce max %x over [#T] : !BTF -> !BF
  %1 = rf.reduce sum %0 over [#F] : !BF -> !rf.tensor<[#B], f32>
  %2 = rf.expand_dims %1 by [#T](%t) : !rf.tensor<[#B], f32> -> !BT
  return %2 : !BT
}

func.func @inner_loop_follows_feature_major_memory(%x: !BFT, %b: !B, %t: !T) -> !BF {
  %0 = rf.reduce max %x over [#T] : !BFT -> !BF
  return %0 : !BF
}

// CHECK-LABEL: func private @one_sequence_is_cut_into_chunks_kernel(
//       CHECK:   scf.forall
//       CHECK:     scf.forall
//       CHECK:       arith.addf
//       CHECK:     linalg.generic
//       CHECK:       arith.addf
func.func @one_sequence_is_cut_into_chunks(%x: !BTF, %b: !B, %t: !T) -> !BF {
  %0 = rf.reduce sum %x over [#T] : !BTF -> !BF
  return %0 : !BF
}

// CHECK-LABEL: func private @innermost_batch_tests_each_lane_kernel(
//       CHECK:   scf.if
//       CHECK:   } else {
//       CHECK:     linalg.generic
//       CHECK:       %[[VALID:.+]] = arith.cmpi slt
//       CHECK:       scf.if %[[VALID]] -> (f32)
//       CHECK:         math.exp
func.func @innermost_batch_tests_each_lane(%x: !TB, %b: !B, %t: !T) -> !TB {
  %0 = rf.activation exp %x : !TB -> !TB
  return %0 : !TB
}

// CHECK-LABEL: func private @gather_loads_behind_a_test_kernel
//       CHECK:   linalg.generic
//       CHECK:     %[[INSIDE:.+]] = arith.cmpi ult
//       CHECK:     scf.if %[[INSIDE]] -> (f32)
//       CHECK:       memref.load
func.func @gather_loads_behind_a_test(%x: !BTF, %i: !Index, %b: !B, %t: !T) -> !BT {
  %0 = rf.gather %x at %i along [#F] unchecked : !BTF, !Index -> !BT
  return %0 : !BT
}

// CHECK-LABEL: func @equal_kernels_are_one_function(
//       CHECK:   call @loops_end_at_the_length_kernel
func.func @equal_kernels_are_one_function(%x: !BTF, %b: !B, %t: !T) -> !BTF {
  %0 = rf.activation neg %x : !BTF -> !BTF
  return %0 : !BTF
}

// CHECK-LABEL: func @failed_assertion_calls_the_runtime(
//       CHECK:   call @rf_check
func.func @failed_assertion_calls_the_runtime(%ok: !rf.tensor<[], i1>) -> !rf.tensor<[], i1> {
  rf.assert %ok, ["no"] : !rf.tensor<[], i1>
  return %ok : !rf.tensor<[], i1>
}
