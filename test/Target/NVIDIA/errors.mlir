// RUN: not rf-translate %s --target=cuda --arch=sm_35 --emit=ptx 2>&1 | FileCheck %s --check-prefix=ARCH
// RUN: not rf-translate %s --emit=ptx 2>&1 | FileCheck %s --check-prefix=TARGET
// RUN: not rf-translate %s --precision=tf32 --emit=llvm 2>&1 | FileCheck %s --check-prefix=TF32
// RUN: rf-opt %s --rf-to-linalg | not rf-translate --target=cuda --emit=ptx 2>&1 | FileCheck %s --check-prefix=CPU
// RUN: rf-opt %s --rf-to-cuda | not rf-translate --emit=llvm 2>&1 | FileCheck %s --check-prefix=GPU
// RUN: rf-translate %s --target=cuda -o %t
// RUN: %t --help | grep 'arg0: float32'
// RUN: not env CUDA_VISIBLE_DEVICES= %t arg0=1 2>&1 | FileCheck %s --check-prefix=DRIVER

// ARCH: error: unknown arch 'sm_35'; the known ones are sm_80
// TARGET: error: --emit=ptx and --arch need --target=cuda
// TF32: error: the precision 'tf32' needs an NVIDIA GPU, but the target is the CPU
// CPU: the program is already lowered for the CPU
// GPU: the program is already lowered for a GPU; give a --target
// DRIVER: error: this program needs an NVIDIA GPU, but the driver {{cannot be loaded|finds none}}
!X = !rf.tensor<[], f32>
func.func @main(%x: !X) -> !X {
  %0 = rf.activation neg %x : !X -> !X
  return %0 : !X
}
