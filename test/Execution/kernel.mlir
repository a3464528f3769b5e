// RUN: %check_execution %s
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
!X = !rf.tensor<[#B, #T], f32>
!Y = !rf.tensor<[#B], f32>
!Count = !rf.tensor<[], i64>

// GIVEN: %ok=true %n=3
// GIVES: %n = 3
// GIVEN: %ok=false %n=-3
// FAILS: kernel.mlir:\d+: got -3 and again -3\.
func.func @assert(%ok: !rf.tensor<[], i1>, %n: !Count) -> !Count {
  rf.assert %ok, ["got ", " and again ", "."](%n, %n) : !rf.tensor<[], i1>, !Count, !Count
  return %n : !Count
}

// GIVEN: %x=[[1,3],[4,nan],[nan,nan]] %t=[2,1,0]
// GIVES: %shares = [[0.25, 0.75], [1, 0], [0, 0]]
func.func @kernel(%x: !X, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !X {
  %shares = rf.kernel parallel [#B] {
    %sum = rf.reduce sum %x over [#T] : !X -> !Y
    %quotient = rf.combine truediv %x, %sum : !X, !Y -> !X
    %kept = rf.keep %quotient : !X -> !X
    rf.yield %kept : !X
  } -> !X
  return %shares : !X
}
