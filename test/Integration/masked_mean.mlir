// The masked mean equals the mean over the zero-padded tensor times the correction factor.
// RUN: rf-opt %s --rf-canonicalize-dims --rf-to-linalg -o %t.linalg.mlir
// RUN: mlir-opt %t.linalg.mlir -o /dev/null
// RUN: rf-opt %t.linalg.mlir --rf-to-cpu | rf-translate - --emit=exe -o %t
// RUN: %t 'x=[[1,2,3,6],[5,nan,nan,nan],[7,2,nan,nan]]' 'x:size1=[4,1,2]' | FileCheck %s --match-full-lines

// CHECK: masked = [3, 5, 4.5]
// CHECK: padded = [3, 1.25, 2.25]
// CHECK: factor = [1, 4, 2]
// CHECK: corrected = [3, 5, 4.5]
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
!X = !rf.tensor<[#B, #T], f32>
!Y = !rf.tensor<[#B], f32>
!Mask = !rf.tensor<[#B, #T], i1>

func.func @main(%x: !X {rf.name = "x"}, %b: !rf.dim<#B>, %t: !rf.dim<#T>)
    -> (!Y {rf.name = "masked"}, !Y {rf.name = "padded"}, !Y {rf.name = "factor"}, !Y {rf.name = "corrected"}) {
  %masked = rf.reduce mean %x over [#T] : !X -> !Y

  %times = rf.iota %t : !rf.tensor<[#T], i32>
  %lengths = rf.dim_size %t : !rf.dim<#T> -> !rf.tensor<[#B], i32>
  %mask = rf.compare less %times, %lengths : !rf.tensor<[#T], i32>, !rf.tensor<[#B], i32> -> !Mask
  %zero = rf.constant 0.0 : f32
  %zero_padded = rf.where %mask, %x, %zero : !Mask, !X, !rf.tensor<[], f32> -> !X
  %padded = rf.reduce mean %zero_padded over [#T] unmasked : !X -> !Y
  %factor = rf.masked_fraction [#T](%t) inverse : !Y
  %corrected = rf.combine mul %padded, %factor : !Y, !Y -> !Y
  return %masked, %padded, %factor, %corrected : !Y, !Y, !Y, !Y
}
