// RUN: nan-opt %s --check-nans | FileCheck %s
// RUN: nan-opt %s --rf-to-core | FileCheck %s
// RUN: nan-translate %s -o %t

// NaN in the padding is no error.
// RUN: %t 'data=[[1,4],[9,nan]]' 'data:size1=[2,1]' | FileCheck %s --check-prefix=CLEAN
// CLEAN: output = [3, 3]

// RUN: not %t 'data=[[-1,4],[-9,nan]]' 'data:size1=[2,1]' 2>&1 | FileCheck %s --check-prefix=FAULT
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!Frames = !rf.tensor<[#B, #T], f32>

func.func @main(%x: !Frames {rf.name = "data"}, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#B], f32> {
  // CHECK: rf.assert {{.*}}rf.activation at {{.*}}check-nans.mlir:[[#@LINE+2]] gives NaN
  // FAULT: error: {{.*}}rf.activation at {{.*}}check-nans.mlir:[[#@LINE+1]] gives NaN at 2 positions
  %root = rf.activation sqrt %x : !Frames -> !Frames
  // CHECK: rf.assert {{.*}}rf.reduce at {{.*}}check-nans.mlir:[[#@LINE+1]] gives NaN
  %sum = rf.reduce sum %root over [#T] : !Frames -> !rf.tensor<[#B], f32>
  // CHECK-NOT: rf.assert
  return %sum : !rf.tensor<[#B], f32>
}
