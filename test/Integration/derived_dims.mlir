// Pools pairs of frames into ceildiv(T, 2) segments, and takes differences over T - 1 frames. One
// executable serves every batch size and length.
// RUN: rf-opt %s --rf-canonicalize-dims --rf-to-linalg -o %t.linalg.mlir
// RUN: mlir-opt %t.linalg.mlir -o /dev/null
// RUN: rf-opt %t.linalg.mlir --rf-to-cpu | rf-translate - --emit=exe -o %t
// RUN: %t 'x=[[1,3,6,10,15],[4,nan,nan,nan,nan],[nan,nan,nan,nan,nan]]' 'x:size1=[5,1,0]' \
// RUN:   | FileCheck %s --match-full-lines
// RUN: %t 'x=[[2,8,nan]]' 'x:size1=[2]' | FileCheck %s --match-full-lines --check-prefix=ALONE

// CHECK{LITERAL}: pooled = [[2, 8, 15], [4, 0, 0], [0, 0, 0]]
// CHECK: pooled:size1 = [3, 1, 0]
// CHECK{LITERAL}: deltas = [[2, 3, 4, 5], [0, 0, 0, 0], [0, 0, 0, 0]]
// CHECK: deltas:size1 = [4, 0, 0]

// ALONE{LITERAL}: pooled = [[5]]
// ALONE{LITERAL}: deltas = [[6]]
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#Half = #rf.dim<"time/2", per [#B], auto>
#Longer = #rf.dim<"time+1", per [#B], auto>
#Shorter = #rf.dim<"time+1-2", per [#B], auto>
!X = !rf.tensor<[#B, #T], f32>
!Pooled = !rf.tensor<[#B, #Half], f32>
!Deltas = !rf.tensor<[#B, #Shorter], f32>
!Times = !rf.tensor<[#T], i32>
!Steps = !rf.tensor<[#Shorter], i32>
!Int = !rf.tensor<[], i32>

func.func @main(%x: !X {rf.name = "x"}, %b: !rf.dim<#B>, %t: !rf.dim<#T>)
    -> (!Pooled {rf.name = "pooled"}, !Deltas {rf.name = "deltas"}) {
  %one = rf.constant 1 : i32
  %two = rf.constant 2 : i32

  %half = rf.derive_dim ceildiv %t, 2 : !rf.dim<#T> -> !rf.dim<#Half>
  %times = rf.iota %t : !Times
  %segments = rf.combine floordiv %times, %two : !Times, !Int -> !Times
  %pooled = rf.scatter mean %x at %segments over [#T] into [#Half](%half) : !X, !Times -> !Pooled

  %longer = rf.derive_dim add %t, 1 : !rf.dim<#T> -> !rf.dim<#Longer>
  %shorter = rf.derive_dim sub %longer, 2 : !rf.dim<#Longer> -> !rf.dim<#Shorter>
  %steps = rf.iota %shorter : !Steps
  %next_steps = rf.combine add %steps, %one : !Steps, !Int -> !Steps
  %before = rf.gather %x at %steps along [#T] : !X, !Steps -> !Deltas
  %after = rf.gather %x at %next_steps along [#T] : !X, !Steps -> !Deltas
  %deltas = rf.combine sub %after, %before : !Deltas, !Deltas -> !Deltas
  return %pooled, %deltas : !Pooled, !Deltas
}
