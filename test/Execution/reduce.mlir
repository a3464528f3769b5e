// RUN: %check_execution %s
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#S = #rf.dim<"source", per [#B]>
#N = #rf.dim<"nested", per [#B, #T]>
#H = #rf.dim<"history", per [#T]>
!BT = !rf.tensor<[#B, #T], f32>
!B = !rf.tensor<[#B], f32>
!Index = !rf.tensor<[#B], i64>
!Scalar = !rf.tensor<[], f32>

// LET ragged: %x=[[1,4,-2,nan],[3,nan,nan,nan],[nan,nan,nan,nan]] %t=[3,1,0]
// LET special: %x=[[-inf,-inf,9],[inf,1,inf],[1,nan,nan],[inf,-inf,9]] %t=[2,3,3,2]

// GIVEN: $ragged
// GIVES: %sum = [3, 3, 0]
// GIVES: %mean = [1, 3, nan]
// GIVEN: $special
// GIVES: %sum = [-inf, inf, nan, nan]
// GIVES: %mean = [-inf, inf, nan, nan]
func.func @sum_and_mean(%x: !BT, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!B, !B) {
  %sum = rf.reduce sum %x over [#T] : !BT -> !B
  %mean = rf.reduce mean %x over [#T] : !BT -> !B
  return %sum, %mean : !B, !B
}

// GIVEN: $ragged
// GIVES: %max = [4, 3, -inf]
// GIVES: %min = [-2, 3, inf]
// GIVES: %maxnum = [4, 3, -inf]
// GIVEN: $special
// GIVES: %max = [-inf, inf, nan, inf]
// GIVES: %min = [-inf, 1, nan, -inf]
// GIVES: %maxnum = [-inf, inf, 1, inf]
// GIVEN: %x=[[],[]] %t=[0,0]
// GIVES: %max = [-inf, -inf]
// GIVES: %min = [inf, inf]
// GIVES: %maxnum = [-inf, -inf]
func.func @extremes(%x: !BT, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!B, !B, !B) {
  %max = rf.reduce max %x over [#T] : !BT -> !B
  %min = rf.reduce min %x over [#T] : !BT -> !B
  %maxnum = rf.reduce maxnum %x over [#T] : !BT -> !B
  return %max, %min, %maxnum : !B, !B, !B
}

// GIVEN: $ragged
// GIVES: %lse = [4.050946, 3, -inf]
// GIVES: %lme = [2.952333, 3, nan]
// GIVEN: $special
// GIVES: %lse = [-inf, inf, nan, inf]
// GIVES: %lme = [-inf, inf, nan, inf]
// GIVEN: %x=[[1000,1000],[-1000,-1000]] %t=[2,2]
// GIVES: %lse = [1000.6931, -999.3069]
// GIVES: %lme = [1000, -1000]
func.func @log_modes(%x: !BT, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!B, !B) {
  %lse = rf.reduce logsumexp %x over [#T] : !BT -> !B
  %lme = rf.reduce logmeanexp %x over [#T] : !BT -> !B
  return %lse, %lme : !B, !B
}

// GIVEN: $ragged
// GIVES: %argmax = [1, 0, 0]
// GIVES: %argmin = [2, 0, 0]
// GIVEN: $special
// GIVES: %argmax = [0, 0, 1, 0]
// GIVES: %argmin = [0, 1, 1, 1]
func.func @first_best_position(%x: !BT, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Index, !Index) {
  %argmax = rf.reduce argmax %x over [#T] : !BT -> !Index
  %argmin = rf.reduce argmin %x over [#T] : !BT -> !Index
  return %argmax, %argmin : !Index, !Index
}

!Flags = !rf.tensor<[#B, #T], i1>
!Flag = !rf.tensor<[#B], i1>
// GIVEN: %x=[[true,false],[false,true],[true,false],[true,false]] %t=[2,1,1,0]
// GIVES: %any = [true, false, true, false]
// GIVES: %all = [false, false, true, true]
// GIVES: %count = [1, 0, 1, 0]
func.func @bools(%x: !Flags, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Flag, !Flag, !Index) {
  %any = rf.reduce any %x over [#T] : !Flags -> !Flag
  %all = rf.reduce all %x over [#T] : !Flags -> !Flag
  %count = rf.reduce sum %x over [#T] : !Flags -> !Index
  return %any, %all, %count : !Flag, !Flag, !Index
}

!Bytes = !rf.tensor<[#B, #T], i8>
!Byte = !rf.tensor<[#B], i8>
// GIVEN: %x=[[100,101],[-5,99],[9,9]] %t=[2,1,0]
// GIVES: %sum = [201, -5, 0]
// GIVES: %max = [101, -5, -128]
// GIVES: %min = [100, -5, 127]
// GIVES: %lse = [101.31326, -5, -inf]
func.func @narrow_integers(%x: !Bytes, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Index, !Byte, !Byte, !B) {
  %sum = rf.reduce sum %x over [#T] : !Bytes -> !Index
  %max = rf.reduce max %x over [#T] : !Bytes -> !Byte
  %min = rf.reduce min %x over [#T] : !Bytes -> !Byte
  %lse = rf.reduce logsumexp %x over [#T] : !Bytes -> !B
  return %sum, %max, %min, %lse : !Index, !Byte, !Byte, !B
}

!Halves = !rf.tensor<[#B, #T], f16>
!Half = !rf.tensor<[#B], f16>
// GIVEN: %x=[[2048,1,1],[60000,60000,nan]] %t=[3,2]
// GIVES: %sum = [2050, inf]
// GIVES: %mean = [683.5, 60000]
func.func @halves_round_once(%x: !Halves, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Half, !Half) {
  %sum = rf.reduce sum %x over [#T] : !Halves -> !Half
  %mean = rf.reduce mean %x over [#T] : !Halves -> !Half
  return %sum, %mean : !Half, !Half
}

// GIVEN: %x=[[1,2,3],[10,nan,nan],[nan,nan,nan]] %t=[3,1,0]
// GIVES: %mean = 4
// GIVES: %argmax = 3
func.func @several_dims_weigh_frames(%x: !BT, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Scalar, !rf.tensor<[], i64>) {
  %mean = rf.reduce mean %x over [#B, #T] : !BT -> !Scalar
  %argmax = rf.reduce argmax %x over [#B, #T] : !BT -> !rf.tensor<[], i64>
  return %mean, %argmax : !Scalar, !rf.tensor<[], i64>
}

// GIVEN: %x=[[1,2],[3,99]] %t=[2,1]
// GIVES: %mean = [2, 2]
func.func @batch_sees_the_sequences_that_reach_a_time(%x: !BT, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#T], f32> {
  %mean = rf.reduce mean %x over [#B] : !BT -> !rf.tensor<[#T], f32>
  return %mean : !rf.tensor<[#T], f32>
}

// GIVEN: %x=[[[1,nan],[2,nan]],[[3,7],[nan,nan]]] %t=[2,1] %s=[1,2]
// GIVES: %mean = [1.5, 5]
func.func @two_ragged_dims(%x: !rf.tensor<[#B, #T, #S], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) -> !B {
  %mean = rf.reduce mean %x over [#T, #S] : !rf.tensor<[#B, #T, #S], f32> -> !B
  return %mean : !B
}

!BTN = !rf.tensor<[#B, #T, #N], f32>
// GIVEN: %x=[[[1,2],[6,nan]],[[nan,nan],[nan,nan]]] %t=[2,1] %n=[[2,1],[0,9]]
// GIVES: %inner = [[3, 6], [0, 0]]
// GIVES: %mean = [3, nan]
func.func @nested_dim(%x: !BTN, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %n: !rf.dim<#N>) -> (!BT, !B) {
  %inner = rf.reduce sum %x over [#N] : !BTN -> !BT
  %mean = rf.reduce mean %x over [#T, #N] : !BTN -> !B
  return %inner, %mean : !BT, !B
}

// GIVEN: %x=[[[1,nan],[2,3]],[[4,nan],[nan,nan]]] %t=[2,1] %h=[1,2]
// GIVES: %sum = [[1, 5], [4, 0]]
func.func @causal_history(%x: !rf.tensor<[#B, #T, #H], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %h: !rf.dim<#H>) -> !BT {
  %sum = rf.reduce sum %x over [#H] : !rf.tensor<[#B, #T, #H], f32> -> !BT
  return %sum : !BT
}

// GIVEN: %x=[[1,2],[3,nan]] %t=[2,1]
// GIVES: %mean = [[1, 2], [3, 0]]
func.func @no_dims(%x: !BT, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !BT {
  %mean = rf.reduce mean %x over [] : !BT -> !BT
  return %mean : !BT
}

// GIVEN: %x=[] %t=[]
// GIVES: %per_sequence = []
// GIVES: %total = -inf
func.func @empty_batch(%x: !B, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!B, !Scalar) {
  %frames = rf.expand_dims %x by [#T](%t) : !B -> !BT
  %per_sequence = rf.reduce max %frames over [#T] : !BT -> !B
  %total = rf.reduce max %frames over [#B, #T] : !BT -> !Scalar
  return %per_sequence, %total : !B, !Scalar
}
