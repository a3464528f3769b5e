// RUN: rf-opt %s --split-input-file --rf-to-linalg=for-gpu --rf-cuda-map-to-threads --cse \
// RUN:   | FileCheck %s --implicit-check-not=gpu.func --implicit-check-not=linalg.
// RUN: rf-opt %s --split-input-file --rf-to-linalg=for-gpu | mlir-opt --split-input-file -o /dev/null
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 512>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!BTF = !rf.tensor<[#B, #T, #F], f32>
!BF = !rf.tensor<[#B, #F], f32>

// CHECK-LABEL: func @softmax_is_one_kernel_with_shuffles(
//       CHECK: gpu.func @rf_kernel_0({{.*}}) kernel
//       CHECK:   vector.load {{.*}} {alignment = 16 : i64} {{.*}} vector<4xf32>
//       CHECK:   gpu.shuffle xor
//       CHECK:   gpu.barrier
//       CHECK:   math.exp
//       CHECK:   gpu.shuffle xor
//       CHECK:   vector.store {{.*}} {alignment = 16 : i64} : memref<?xf32>, vector<4xf32>
func.func @softmax_is_one_kernel_with_shuffles(%x: !BTF, %b: !B, %t: !T) -> !BTF {
  %0 = rf.softmax %x over [#F] : !BTF
  return %0 : !BTF
}

// -----
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 512>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!BTF = !rf.tensor<[#B, #T, #F], f32>
!BF = !rf.tensor<[#B, #F], f32>

// CHECK-LABEL: func @long_sequence_gets_a_team_of_blocks(
//       CHECK: gpu.func @rf_kernel_0(
//       CHECK:   llvm.atomicrmw add
//       CHECK:   nvvm.nanosleep
func.func @long_sequence_gets_a_team_of_blocks(%x: !BTF, %b: !B, %t: !T) -> !BTF {
  %mean, %variance = rf.moments %x over [#T] : !BTF -> !BF
  %0 = rf.combine sub %x, %mean : !BTF, !BF -> !BTF
  %1 = rf.combine truediv %0, %variance : !BTF, !BF -> !BTF
  return %1 : !BTF
}

// -----
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 512>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!BTF = !rf.tensor<[#B, #T, #F], f32>
!BF = !rf.tensor<[#B, #F], f32>
#V = #rf.dim<"V", 40>
!Index = !rf.tensor<[#B, #T], i32>
!Pooled = !rf.tensor<[#B, #V, #F], f32>

// One kernel sorts. Of the next two, one is for large buckets and one for small ones.
// CHECK-LABEL: func @scatter_has_no_float_atomics(
//       CHECK: gpu.func @rf_kernel_0(
//       CHECK: gpu.func @rf_kernel_1(
//   CHECK-NOT:   atomic
//       CHECK: gpu.func @rf_kernel_2(
//   CHECK-NOT:   {{atomic|shuffle}}
func.func @scatter_has_no_float_atomics(%x: !BTF, %i: !Index, %b: !B, %t: !T) -> !Pooled {
  %0 = rf.scatter logsumexp %x at %i over [#T] into [#V] unchecked : !BTF, !Index -> !Pooled
  return %0 : !Pooled
}
