// RUN: rf-opt %s --split-input-file --rf-to-linalg=for-gpu --rf-cuda-map-to-threads --cse \
// RUN:   | FileCheck %s --implicit-check-not=linalg.
// RUN: rf-opt %s --split-input-file --rf-to-linalg=for-gpu | mlir-opt --split-input-file -o /dev/null
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 64>
#G = #rf.dim<"G", 32>
!X = !rf.tensor<[#B, #T, #F], f32>
!W = !rf.tensor<[#G, #F], f32>
!Y = !rf.tensor<[#B, #T, #G], f32>

// CHECK-LABEL: func private @padded_frames_are_staged_in_chunks_kernel
//       CHECK:   call @rf_staging_limit(
//       CHECK:   call @rf_staging(
//       CHECK:   scf.for
//       CHECK:     call @rf_launch(
//       CHECK:     call @rf_gemm_f32(
//       CHECK:     call @rf_launch(
func.func @padded_frames_are_staged_in_chunks(%x: !X, %w: !W, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Y {
  %0 = rf.matmul %x, %w over [#F] : !X, !W -> !Y
  return %0 : !Y
}

// -----
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 64>
#G = #rf.dim<"G", 32>
!X = !rf.tensor<[#B, #T, #F], f32>
!Y = !rf.tensor<[#B, #T, #G], f32>
!Z = !rf.tensor<[#B, #F, #G], f32>

//   CHECK-NOT: rf_gemm
// CHECK-LABEL: func @a_sum_over_time_is_tiled_in_registers(
//       CHECK: gpu.func @rf_kernel_0
//   CHECK-NOT:   gpu.shuffle
//       CHECK:   llvm.intr.fma
//   CHECK-NOT:   gpu.shuffle
func.func @a_sum_over_time_is_tiled_in_registers(%x: !X, %y: !Y, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Z {
  %0 = rf.matmul %x, %y over [#T] : !X, !Y -> !Z
  return %0 : !Z
}
