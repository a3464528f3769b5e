// logaddexp neither overflows nor loses a small term, and is right at the infinities.
// RUN: rf-opt %s --rf-canonicalize-dims --rf-to-linalg -o %t.linalg.mlir
// RUN: mlir-opt %t.linalg.mlir -o /dev/null
// RUN: rf-opt %t.linalg.mlir --rf-to-cpu | rf-translate - --emit=exe -o %t
// RUN: %t 'a=[[0,1e4,0,-inf],[-inf,inf,inf,nan],[1,nan,nan,nan]]' 'a:size1=[4,4,1]' \
// RUN:   'b=[[0,1e4,-30,-inf],[2,-inf,inf,inf],[2,nan,nan,nan]]' | FileCheck %s --match-full-lines

// CHECK{LITERAL}: output = [[0.693147, 10000.7, 9.35762e-14, -inf], [2, inf, inf, nan], [2.31326, 0, 0, 0]]
// CHECK: output:size1 = [4, 4, 1]
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
!X = !rf.tensor<[#B, #T], f32>

func.func @main(%a: !X {rf.name = "a"}, %b: !X {rf.name = "b"}, %batch: !rf.dim<#B>, %t: !rf.dim<#T>) -> !X {
  %sum = rf.combine logaddexp %a, %b : !X, !X -> !X
  return %sum : !X
}
