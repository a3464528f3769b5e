// The mean of each class's frames; an empty class has 0 or the fill.
// RUN: rf-opt %s --rf-canonicalize-dims --rf-to-linalg -o %t.linalg.mlir
// RUN: mlir-opt %t.linalg.mlir -o /dev/null
// RUN: rf-opt %t.linalg.mlir --rf-to-cpu | rf-translate - --emit=exe -o %t
// RUN: %t 'x=[[[1,-1],[5,-inf],[3,-1]],[[-2,inf],[nan,nan],[nan,nan]],[[nan,nan],[nan,nan],[nan,nan]]]' \
// RUN:   'classes=[[0,2,0],[1,99,-1],[7,7,7]]' 'x:size1=[3,1,0]' | FileCheck %s --match-full-lines

// CHECK{LITERAL}: plain = [[[2, -1], [0, 0], [5, -inf]], [[0, 0], [-2, inf], [0, 0]], [[0, 0], [0, 0], [0, 0]]]
// CHECK{LITERAL}: filled = [[[2, -1], [9, 9], [5, -inf]], [[9, 9], [-2, inf], [9, 9]], [[9, 9], [9, 9], [9, 9]]]
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#F = #rf.dim<"feature", 2, feature>
#V = #rf.dim<"class", 3>
!X = !rf.tensor<[#B, #T, #F], f32>
!I = !rf.tensor<[#B, #T], i32, sparse #V>
!Y = !rf.tensor<[#B, #V, #F], f32>

func.func @main(%x: !X {rf.name = "x"}, %i: !I {rf.name = "classes"}, %b: !rf.dim<#B>, %t: !rf.dim<#T>)
    -> (!Y {rf.name = "plain"}, !Y {rf.name = "filled"}) {
  %nine = rf.constant 9 : i32
  %plain = rf.scatter mean %x at %i over [#T] into [#V] : !X, !I -> !Y
  %filled = rf.scatter mean %x at %i over [#T] into [#V] fill %nine : !X, !I, !rf.tensor<[], i32> -> !Y
  return %plain, %filled : !Y, !Y
}
