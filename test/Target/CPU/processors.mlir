// RUN: rf-opt %s --rf-to-cpu=cpu=avx512 | FileCheck %s --check-prefix=TASKS
// RUN: rf-translate %s --cpu=avx512 --emit=object | llvm-objdump -d - | FileCheck %s --check-prefix=AVX512
// RUN: rf-translate %s --cpu=avx2 --emit=object | llvm-objdump -d - | FileCheck %s --check-prefix=AVX2 --implicit-check-not=zmm
// RUN: rf-translate %s --cpu=neoverse-n1 --emit=object | llvm-objdump -d - | FileCheck %s --check-prefix=ARM
// RUN: rf-translate %s --cpu=aarch64 --emit=llvm | FileCheck %s --check-prefix=IR
// RUN: not rf-translate %s --cpu=z80 --emit=llvm 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not rf-opt %s --rf-to-cpu=cpu=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: rf-opt %s --rf-to-cpu=cpu=avx2 | not rf-translate --cpu=avx512 --emit=llvm 2>&1 | FileCheck %s --check-prefix=LOWERED
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 512>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!BTF = !rf.tensor<[#B, #T, #F], f32>
!BT = !rf.tensor<[#B, #T], f32>
!BF = !rf.tensor<[#B, #F], f32>

// TASKS: module attributes {rf.cpu = "avx512"}
// TASKS: llvm.func internal @main_kernel_tasks(%{{.+}}: !llvm.ptr, %{{.+}}: i64, %{{.+}}: i64, %{{.+}}: !llvm.ptr)
// TASKS-NOT: malloc
// TASKS: llvm.call @rf_parallel_for

// AVX512: vfmadd{{.*}}zmm
// AVX2: vfmadd{{.*}}ymm
// ARM: fmla v{{[0-9]+}}.4s
// IR: target triple = "aarch64
// IR: @rf_compiled = hidden constant
// IR: define internal void @rf_entry()
// UNKNOWN: unknown cpu 'z80'; expected native, avx512, avx2, aarch64
// LOWERED: the program is already lowered for the cpu 'avx2'
func.func @main(%x: !BTF, %b: !B, %t: !T) -> !BTF {
  %0 = rf.activation sin %x : !BTF -> !BTF
  %1 = rf.softmax %0 over [#F] : !BTF
  return %1 : !BTF
}
