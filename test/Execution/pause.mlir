// RUN: %check_execution %s
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#S = #rf.dim<"shorter", per [#B]>
!X = !rf.tensor<[#B, #T], f32>
!S = !rf.tensor<[#B, #S], f32>
!Y = !rf.tensor<[#B], f32>
!N = !rf.tensor<[#B], i32>
!Scalar = !rf.tensor<[], f32>

// The second part reads an input, an output, an intermediate tensor and a computed dim.
// GIVEN: %x=[[1,3],[4,nan],[nan,nan]] %t=[2,1,0] %n=[1,1,0]
// GIVES: %shares = [[0.25, 0.75], [1, 0], [0, 0]]
// GIVES: %ramp = [[0], [0], [0]]
// GIVES: %total = 8
// GIVES: %again = [[2, 6], [8, 0], [0, 0]]
// GIVES: %count = [1, 1, 0]
// GIVES: %one = 1
// GIVES: %x = [[1, 3], [4, 0], [0, 0]]
func.func @answers_are_ones(%x: !X, %n: !N, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!X, !S, !Scalar, !X, !Y, !Scalar, !X) {
  %s = rf.bind_dim %n : !N -> !rf.dim<#S>
  %zero = rf.constant 0.0 : f32
  %ramp = rf.expand_dims %zero by [#B, #S](%b, %s) : !Scalar -> !S
  %sum = rf.reduce sum %x over [#T] : !X -> !Y
  %shares = rf.combine truediv %x, %sum : !X, !Y -> !X
  %total = rf.reduce sum %sum over [#B] : !Y -> !Scalar
  %one, %ones, %short = rf.pause %shares, %ramp, %total answered [2, 0, 1] : !X, !S, !Scalar -> !Scalar, !X, !S
  %restored = rf.combine mul %shares, %sum : !X, !Y -> !X
  %scaled = rf.combine mul %restored, %ones : !X, !X -> !X
  %again = rf.combine add %scaled, %x : !X, !X -> !X
  %count = rf.reduce sum %short over [#S] : !S -> !Y
  return %shares, %ramp, %total, %again, %count, %one, %x : !X, !S, !Scalar, !X, !Y, !Scalar, !X
}

// GIVEN: %x=2 %first=true %second=true
// GIVES: %x = 2
// GIVEN: %x=2 %first=false %second=false
// FAILS: before
// GIVEN: %x=2 %first=true %second=false
// FAILS: after
func.func @either_part_may_fail(%x: !Scalar, %first: !rf.tensor<[], i1>, %second: !rf.tensor<[], i1>) -> !Scalar {
  rf.assert %first, ["before"] : !rf.tensor<[], i1>
  rf.pause %x answered [] : !Scalar
  rf.assert %second, ["after"] : !rf.tensor<[], i1>
  return %x : !Scalar
}
