// RUN: %check_execution %s
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#F = #rf.dim<"feature", 2>
#G = #rf.dim<"other", 3>
!X = !rf.tensor<[#B, #T], f32>
!I = !rf.tensor<[#B, #T], i32>
!Floats = !rf.tensor<[#B], f32>
!Ints = !rf.tensor<[#B], i32>
!Flags = !rf.tensor<[#B], i1>
!Scalar = !rf.tensor<[], f32>

// GIVEN:
// GIVES: %half = 0.5
// GIVES: %table = [[1, 2, 3], [4, 5, 250]]
// GIVES: %splat = [true, true]
func.func @constants() -> (!Scalar, !rf.tensor<[#F, #G], ui8>, !rf.tensor<[#F], i1>) {
  %half = rf.constant 0.5 : f32
  %table = rf.constant dense<[[1, 2, 3], [4, 5, 250]]> : tensor<2x3xui8> -> !rf.tensor<[#F, #G], ui8>
  %splat = rf.constant dense<true> : tensor<2xi1> -> !rf.tensor<[#F], i1>
  return %half, %table, %splat : !Scalar, !rf.tensor<[#F, #G], ui8>, !rf.tensor<[#F], i1>
}

// GIVEN: %t=[1,3,0]
// GIVES: %times = [0, 1, 2]
// GIVES: %features = [0, 1]
func.func @iota_runs_to_the_extent(%b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!rf.tensor<[#T], i64>, !rf.tensor<[#F], bf16>) {
  %times = rf.iota %t : !rf.tensor<[#T], i64>
  %features = rf.iota : !rf.tensor<[#F], bf16>
  return %times, %features : !rf.tensor<[#T], i64>, !rf.tensor<[#F], bf16>
}

// GIVEN: %x=[[1,2,nan],[3,nan,nan]] %y=[[10,20],[30,nan]] %t=[2,1]
// GIVES: %sum = [[11, 32], [23, 0]]
func.func @operands_match_by_tag(%x: !X, %y: !rf.tensor<[#T, #B], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !X {
  %sum = rf.combine add %x, %y : !X, !rf.tensor<[#T, #B], f32> -> !X
  return %sum : !X
}

// GIVEN: %x=[1,2] %y=[0.5,1.5,2.5]
// GIVES: %product = [[0.5, 1], [1.5, 3], [2.5, 5]]
func.func @outer_product_promotes(%x: !rf.tensor<[#F], i64>, %y: !rf.tensor<[#G], f16>) -> !rf.tensor<[#G, #F], f16> {
  %product = rf.combine mul %x, %y : !rf.tensor<[#F], i64>, !rf.tensor<[#G], f16> -> !rf.tensor<[#G, #F], f16>
  return %product : !rf.tensor<[#G, #F], f16>
}

// GIVEN: %x=[0.5] %scale=100000
// GIVES: %product = [49984]
func.func @scalar_is_not_rounded_to_half_first(%x: !rf.tensor<[#B], f16>, %scale: !Scalar, %b: !rf.dim<#B>) -> !rf.tensor<[#B], f16> {
  %product = rf.combine mul %x, %scale : !rf.tensor<[#B], f16>, !Scalar -> !rf.tensor<[#B], f16>
  return %product : !rf.tensor<[#B], f16>
}

// GIVEN: %x=[[-7,7],[-2147483648,1]] %y=[[2,-2],[-1,0]] %t=[2,1]
// GIVES: %quotient = [[-4, -4], [-2147483648, 0]]
// GIVES: %rest = [[1, -1], [0, 0]]
// GIVEN: %x=[[1,1]] %y=[[1,0]] %t=[2]
// FAILS: elementwise.mlir:\d+: integer division by zero from input 'arg1'
func.func @integer_division(%x: !I, %y: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!I, !I) {
  %quotient = rf.combine floordiv %x, %y : !I, !I -> !I
  %rest = rf.combine mod %x, %y : !I, !I -> !I
  return %quotient, %rest : !I, !I
}

// GIVEN: %x=[[4,6],[1,1]] %t=[2,0]
// GIVES: %quotient = [[2, 3], [0, 0]]
func.func @divisor_of_an_empty_sequence_is_unused(%x: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !I {
  %lengths = rf.dim_size %t : !rf.dim<#T> -> !Ints
  %quotient = rf.combine floordiv %x, %lengths : !I, !Ints -> !I
  return %quotient : !I
}

// GIVEN: %x=[5,0]
// GIVES: %quotient = [1, 0]
func.func @unchecked_zero_divisor_gives_zero(%x: !Ints, %b: !rf.dim<#B>) -> !Ints {
  %quotient = rf.combine floordiv %x, %x unchecked : !Ints, !Ints -> !Ints
  return %quotient : !Ints
}

// GIVEN: %x=[2,1,-1,-1,3] %y=[-1,-5,-3,-2,21]
// GIVES: %power = [0, 1, -1, 1, 1870418611]
func.func @integer_powers(%x: !Ints, %y: !Ints, %b: !rf.dim<#B>) -> !Ints {
  %power = rf.combine pow %x, %y : !Ints, !Ints -> !Ints
  return %power : !Ints
}

// GIVEN: %c=[true,false,false] %x=[1,2,3] %y=[nan,0.5,-2.5]
// GIVES: %picked = [1, 0, -2]
func.func @where_casts_to_the_true_branch(%c: !Flags, %x: !Ints, %y: !Floats, %b: !rf.dim<#B>) -> !Ints {
  %picked = rf.where %c, %x, %y : !Flags, !Ints, !Floats -> !Ints
  return %picked : !Ints
}

// GIVEN: %x=[[-5,0.5,nan],[9,nan,nan]] %t=[3,1] %low=0 %high=[1,2]
// GIVES: %clipped = [[0, 0.5, nan], [2, 0, 0]]
func.func @clip(%x: !X, %low: !Scalar, %high: !Ints, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !X {
  %clipped = rf.clip %x, %low, %high : !X, !Scalar, !Ints -> !X
  return %clipped : !X
}

// GIVEN: %x=[-2.9,0,257.5,nan,1e10]
// GIVES: %int = [-2, 0, 257, -2147483648, -2147483648]
// GIVES: %byte = [254, 0, 1, 0, 0]
// GIVES: %flag = [true, false, true, true, true]
// GIVES: %half = [-2.900391, 0, 257.5, nan, inf]
func.func @casts(%x: !Floats, %b: !rf.dim<#B>) -> (!Ints, !rf.tensor<[#B], ui8>, !Flags, !rf.tensor<[#B], f16>) {
  %int = rf.cast %x : !Floats -> !Ints
  %byte = rf.cast %x : !Floats -> !rf.tensor<[#B], ui8>
  %flag = rf.cast %x : !Floats -> !Flags
  %half = rf.cast %x : !Floats -> !rf.tensor<[#B], f16>
  return %int, %byte, %flag, %half : !Ints, !rf.tensor<[#B], ui8>, !Flags, !rf.tensor<[#B], f16>
}

// GIVEN: %x=[1,2,3] %t=[2,1,0]
// GIVES: %repeated = [[[1, 1], [1, 1]], [[2, 2], [0, 0]], [[0, 0], [0, 0]]]
func.func @expand_dims(%x: !Floats, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#B, #T, #F], f32> {
  %repeated = rf.expand_dims %x by [#F, #T](%t) : !Floats -> !rf.tensor<[#B, #T, #F], f32>
  return %repeated : !rf.tensor<[#B, #T, #F], f32>
}

// GIVEN: %x=[[1,2,nan],[3,nan,nan],[nan,nan,nan]] %t=[2,1,0]
// GIVES: %time_major = [[1, 3, 0], [2, 0, 0]]
// GIVES: %time_major:size0 = [2, 1, 0]
func.func @transpose(%x: !X, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#T, #B], f32> {
  %time_major = rf.transpose %x : !X -> !rf.tensor<[#T, #B], f32>
  return %time_major : !rf.tensor<[#T, #B], f32>
}

// GIVEN: %x=[[1,2,nan],[3,nan,nan]] %t=[2,1]
// GIVES: %x = [[1, 2], [3, 0]]
func.func @returned_input_is_trimmed_and_cleared(%x: !X, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !X {
  return %x : !X
}
