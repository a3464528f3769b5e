// REQUIRES: cuda-toolkit
// RUN: rf-translate %s --target=cuda --arch=sm_90 --emit=ptx -o %t.ptx
// RUN: FileCheck %s < %t.ptx --implicit-check-not=.entry --implicit-check-not=.func
// RUN: rf-opt %s --rf-to-cuda | rf-translate --target=cuda --arch=sm_90 --emit=ptx | grep -c 'ld.global.v4'
// RUN: not env CUDA_HOME=%t.none rf-translate %s --target=cuda --emit=ptx 2>&1 | FileCheck %s --check-prefix=TOOLKIT
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 512>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!BTF = !rf.tensor<[#B, #T, #F], f32>
!BF = !rf.tensor<[#B, #F], f32>

// CHECK: .target sm_90
// CHECK: .extern .shared .align 16
// CHECK: .visible .entry rf_kernel_0(
// CHECK-DAG: ld.global.v4.b32
// CHECK-DAG: st.global.v4.b32
// CHECK-DAG: shfl.sync.bfly.b32
// CHECK-DAG: bar.sync
// CHECK-DAG: max.NaN.f32
// CHECK-DAG: sqrt.rn.f32
// CHECK-DAG: ex2.approx

// TOOLKIT: error: math functions need the CUDA toolkit's libdevice
func.func @main(%x: !BTF, %b: !B, %t: !T) -> !BTF {
  %0 = rf.activation sqrt %x : !BTF -> !BTF
  %1 = rf.reduce logsumexp %0 over [#F] : !BTF -> !rf.tensor<[#B, #T], f32>
  %2 = rf.combine sub %x, %1 : !BTF, !rf.tensor<[#B, #T], f32> -> !BTF
  return %2 : !BTF
}
