// DEFINE: %{on} = rf-translate %s --emit=object -o %t.o 2>%t.log
// DEFINE: %{show} = llvm-objdump -d %t.o > %t.s && cat %t.log %t.s | FileCheck %s --implicit-check-not=remark
// RUN: %{on} --cpu=znver4 --precision=bf16 && %{show} --check-prefix=BF16
// RUN: %{on} --cpu=cascadelake --precision=int8 && %{show} --check-prefix=VNNI
// RUN: %{on} --cpu=alderlake --precision=int8 && %{show} --check-prefix=AVX-VNNI
// RUN: %{on} --cpu=avx2 --precision=int8 && %{show} --check-prefix=AVX2
// RUN: %{on} --cpu=aarch64 --precision=bf16 && %{show} --check-prefix=ARM
// RUN: rf-opt %s --rf-to-linalg | not rf-translate --precision=int8 --emit=llvm 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LATE
// RUN: rf-translate %s --precision=bf16 --target=cuda-emulator --emit=llvm | FileCheck %s --check-prefix=GEMM
// RUN: %if cuda-toolkit %{ rf-translate %s --precision=int8 --target=cuda --emit=ptx -o %t.ptx %}
// RUN: %if cuda-toolkit %{ FileCheck %s --check-prefix=PTX < %t.ptx %}
// RUN: %if cuda-toolkit %{ ptxas --gpu-name=sm_80 --warn-on-spills --warning-as-error %t.ptx -o %t.o %}
#T = #rf.dim<"T">
#S = #rf.dim<"S">
#F = #rf.dim<"F", 64>
#G = #rf.dim<"G", 64>
!X = !rf.tensor<[#T, #F], f32>
!W = !rf.tensor<[#F, #G], f32>
!Q = !rf.tensor<[#T, #G], f32>
!K = !rf.tensor<[#S, #G], f32>
!Scores = !rf.tensor<[#T, #S], f32>

// BF16: vdpbf16ps {{.*}}zmm
// VNNI: vpdpbusd {{.*}}zmm
// AVX-VNNI: vpdpbusd {{.*}}ymm
// AVX2: remark: the processor lacks VNNI, so int8 will not be faster than f32
// AVX2: vpmaddwd {{.*}}ymm
// ARM: remark: the processor lacks AVX-512 BF16, so bf16 will not be faster than f32
// ARM: fmla
// LATE: error: the program's kernels are already formed in the precision 'f32'
// GEMM-DAG: call void @_mlir_ciface_rf_gemm_bf16(
// GEMM-DAG: call void @rf_emulator_multiply(
// PTX: mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32
// PTX: mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
func.func @main(%x: !X, %k: !K, %w: !W {rf.weight}, %t: !rf.dim<#T>, %s: !rf.dim<#S>) -> !Q {
  %q = rf.matmul %x, %w over [#F] : !X, !W -> !Q
  %scores = rf.matmul %q, %k over [#G] : !Q, !K -> !Scores
  %y = rf.attention %scores, %k over [#S] : !Scores, !K -> !Q
  return %y : !Q
}
