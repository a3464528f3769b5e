// RUN: %check_execution %s
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#F = #rf.dim<"feature", 3>
!BT = !rf.tensor<[#B, #T], f32>
!B = !rf.tensor<[#B], f32>
!Scalar = !rf.tensor<[], f32>

// GIVEN: %x=[[1,2,6],[5,nan,nan],[nan,nan,nan]] %t=[3,1,0]
// GIVES: %mean = [3, 5, nan]
// GIVES: %variance = [4.666667, 0, nan]
// GIVEN: %x=[[8000001,8000002,8000004],[inf,1,nan]] %t=[3,2]
// GIVES: %mean = [8000002.5, inf]
// GIVES: %variance = [1.555556, nan]
func.func @moments(%x: !BT, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!B, !B) {
  %mean, %variance = rf.moments %x over [#T] : !BT -> !B
  return %mean, %variance : !B, !B
}

// GIVEN: %x=[[1,3],[1,3],[1,3],[5,nan]] %t=[2,2,2,1] %c=[1,0.5,3,1]
// GIVES: %variance = [2, 1.333333, inf, nan]
func.func @moments_with_a_correction(%x: !BT, %c: !B, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !B {
  %mean, %variance = rf.moments %x over [#T] correction %c : !BT, !B -> !B
  return %variance : !B
}

// GIVEN: %x=[[1,2],[6,nan]] %t=[2,1]
// GIVES: %mean = 3
// GIVES: %variance = 7
func.func @moments_over_several_dims(%x: !BT, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Scalar, !Scalar) {
  %one = rf.constant 1 : i32
  %mean, %variance = rf.moments %x over [#B, #T] correction %one : !BT, !rf.tensor<[], i32> -> !Scalar
  return %mean, %variance : !Scalar, !Scalar
}

// GIVEN: %x=[[1001,1002,-inf],[7,nan,nan],[nan,nan,nan]] %t=[3,1,0]
// GIVES: %p = [[0.268941, 0.731059, 0], [1, 0, 0], [0, 0, 0]]
// GIVES: %log_p = [[-1.313262, -0.313262, -inf], [0, 0, 0], [0, 0, 0]]
// GIVEN: %x=[[-inf,-inf],[inf,1],[1,nan]] %t=[2,2,2]
// GIVES: %p = [[nan, nan], [nan, nan], [nan, nan]]
// GIVES: %log_p = [[nan, nan], [nan, nan], [nan, nan]]
func.func @softmax(%x: !BT, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!BT, !BT) {
  %p = rf.softmax %x over [#T] : !BT
  %log_p = rf.softmax log %x over [#T] : !BT
  return %p, %log_p : !BT, !BT
}

// GIVEN: %x=[[5,5],[5,nan]] %t=[2,1]
// GIVES: %p = [[0.5, 1], [0.5, 0]]
func.func @softmax_over_the_batch(%x: !BT, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !BT {
  %p = rf.softmax %x over [#B] : !BT
  return %p : !BT
}

!Count = !rf.tensor<[], i64>
!Counts = !rf.tensor<[#B], i64>
// GIVEN: %t=[4,1,0]
// GIVES: %per_sequence = [12, 3, 0]
// GIVES: %frames = 5
// GIVES: %padded = 12
// GIVES: %none = 1
func.func @num_elements(%b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Counts, !Count, !Count, !Count) {
  %per_sequence = rf.num_elements [#T, #F](%t) : !Counts
  %frames = rf.num_elements [#B, #T](%b, %t) : !Count
  %padded = rf.num_elements [#B, #T](%b, %t) unmasked : !Count
  %none = rf.num_elements [] : !Count
  return %per_sequence, %frames, %padded, %none : !Counts, !Count, !Count, !Count
}

#Wide = #rf.dim<"wide", 50000>
// GIVEN: %t=[50000]
// GIVES: %count = [2500000000]
func.func @num_elements_beyond_int32(%b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Counts {
  %count = rf.num_elements [#T, #Wide](%t) : !Counts
  return %count : !Counts
}

// GIVEN: %t=[4,1,0]
// GIVES: %fraction = [1, 0.25, 0]
// GIVES: %factor = [1, 4, inf]
// GIVES: %overall = 0.416667
// GIVEN: %t=[0]
// GIVES: %fraction = [nan]
// GIVES: %factor = [nan]
// GIVES: %overall = nan
func.func @masked_fraction(%b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!B, !B, !Scalar) {
  %fraction = rf.masked_fraction [#T, #F](%t) : !B
  %factor = rf.masked_fraction [#T](%t) inverse : !B
  %overall = rf.masked_fraction [#B, #T](%b, %t) : !Scalar
  return %fraction, %factor, %overall : !B, !B, !Scalar
}
