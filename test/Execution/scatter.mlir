// RUN: %check_execution %s
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#V = #rf.dim<"class", 3>
#W = #rf.dim<"width", 2>
#S = #rf.dim<"segment", per [#B]>
!X = !rf.tensor<[#B, #T], f32>
!I = !rf.tensor<[#B, #T], i32>
!Y = !rf.tensor<[#B, #V], f32>
!J = !rf.tensor<[#B, #V], i32>
!Scalar = !rf.tensor<[], f32>

// LET ragged: %x=[[1,5,3],[-2,nan,nan],[nan,nan,nan]] %i=[[0,2,0],[1,99,-1],[0,0,0]] %t=[3,1,0]
// LET special: %x=[[-inf,-inf,inf,1,1,nan,2]] %i=[[0,0,1,1,2,2,2]] %t=[7]

// GIVEN: $ragged
// GIVES: %sum = [[4, 0, 5], [0, -2, 0], [0, 0, 0]]
// GIVES: %mean = [[2, 0, 5], [0, -2, 0], [0, 0, 0]]
// GIVES: %max = [[3, -inf, 5], [-inf, -2, -inf], [-inf, -inf, -inf]]
// GIVES: %min = [[1, inf, 5], [inf, -2, inf], [inf, inf, inf]]
// GIVES: %lse = [[3.126928, -inf, 5], [-inf, -2, -inf], [-inf, -inf, -inf]]
// GIVES: %lme = [[2.433781, -inf, 5], [-inf, -2, -inf], [-inf, -inf, -inf]]
// GIVES: %argmax = [[2, -1, 1], [-1, 0, -1], [-1, -1, -1]]
// GIVEN: $special
// GIVES: %sum = [[-inf, inf, nan]]
// GIVES: %mean = [[-inf, inf, nan]]
// GIVES: %max = [[-inf, inf, nan]]
// GIVES: %min = [[-inf, 1, nan]]
// GIVES: %lse = [[-inf, inf, nan]]
// GIVES: %lme = [[-inf, inf, nan]]
// GIVES: %argmax = [[0, 2, 5]]
func.func @modes(%x: !X, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Y, !Y, !Y, !Y, !Y, !Y, !J) {
  %sum = rf.scatter sum %x at %i over [#T] into [#V] : !X, !I -> !Y
  %mean = rf.scatter mean %x at %i over [#T] into [#V] : !X, !I -> !Y
  %max = rf.scatter max %x at %i over [#T] into [#V] : !X, !I -> !Y
  %min = rf.scatter min %x at %i over [#T] into [#V] : !X, !I -> !Y
  %lse = rf.scatter logsumexp %x at %i over [#T] into [#V] : !X, !I -> !Y
  %lme = rf.scatter logmeanexp %x at %i over [#T] into [#V] : !X, !I -> !Y
  %argmax = rf.scatter argmax %x at %i over [#T] into [#V] : !X, !I -> !J
  return %sum, %mean, %max, %min, %lse, %lme, %argmax : !Y, !Y, !Y, !Y, !Y, !Y, !J
}

// GIVEN: %x=[[1,-1,-inf],[9,nan,nan]] %i=[[0,0,1],[2,0,0]] %t=[3,1] %f=7
// GIVES: %sum = [[0, -inf, 7], [7, 7, 9]]
// GIVES: %mean = [[0, -inf, 7], [7, 7, 9]]
// GIVES: %max = [[1, -inf, 7], [7, 7, 9]]
// GIVES: %min = [[-1, -inf, 7], [7, 7, 9]]
// GIVES: %lse = [[1.126928, -inf, 7], [7, 7, 9]]
// GIVES: %lme = [[0.433781, -inf, 7], [7, 7, 9]]
// GIVES: %argmax = [[0, 2, 7], [7, 7, 0]]
func.func @fill_enters_only_empty_buckets(%x: !X, %i: !I, %f: !Scalar, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Y, !Y, !Y, !Y, !Y, !Y, !J) {
  %sum = rf.scatter sum %x at %i over [#T] into [#V] fill %f : !X, !I, !Scalar -> !Y
  %mean = rf.scatter mean %x at %i over [#T] into [#V] fill %f : !X, !I, !Scalar -> !Y
  %max = rf.scatter max %x at %i over [#T] into [#V] fill %f : !X, !I, !Scalar -> !Y
  %min = rf.scatter min %x at %i over [#T] into [#V] fill %f : !X, !I, !Scalar -> !Y
  %lse = rf.scatter logsumexp %x at %i over [#T] into [#V] fill %f : !X, !I, !Scalar -> !Y
  %lme = rf.scatter logmeanexp %x at %i over [#T] into [#V] fill %f : !X, !I, !Scalar -> !Y
  %argmax = rf.scatter argmax %x at %i over [#T] into [#V] fill %f : !X, !I, !Scalar -> !J
  return %sum, %mean, %max, %min, %lse, %lme, %argmax : !Y, !Y, !Y, !Y, !Y, !Y, !J
}

// GIVEN: %x=[[2147483647,1,4,5]] %i=[[0,0,1,1]] %t=[4]
// GIVES: %sum = [[-2147483648, 9, 0]]
// GIVES: %mean = [[1073741824, 4.5, 0]]
// GIVES: %max = [[2147483647, 5, -2147483648]]
func.func @integers(%x: !I, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!J, !Y, !J) {
  %sum = rf.scatter sum %x at %i over [#T] into [#V] : !I, !I -> !J
  %mean = rf.scatter mean %x at %i over [#T] into [#V] : !I, !I -> !Y
  %max = rf.scatter max %x at %i over [#T] into [#V] : !I, !I -> !J
  return %sum, %mean, %max : !J, !Y, !J
}

// GIVEN: %x=[[60000,60000]] %i=[[1,1]] %t=[2]
// GIVES: %mean = [[0, 60000, 0]]
func.func @half_mean_does_not_overflow(%x: !rf.tensor<[#B, #T], f16>, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#B, #V], f16> {
  %mean = rf.scatter mean %x at %i over [#T] into [#V] : !rf.tensor<[#B, #T], f16>, !I -> !rf.tensor<[#B, #V], f16>
  return %mean : !rf.tensor<[#B, #V], f16>
}

// GIVEN: %x=[[1,2],[3,50]] %i=[1,1] %t=[2,1]
// GIVES: %mean = [[0, 1.5, 0], [0, 3, 0]]
func.func @indices_without_the_batch(%x: !X, %i: !rf.tensor<[#T], i64>, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Y {
  %mean = rf.scatter mean %x at %i over [#T] into [#V] : !X, !rf.tensor<[#T], i64> -> !Y
  return %mean : !Y
}

// GIVEN: %i=[[2,0,2],[2,7,7]] %t=[3,1]
// GIVES: %histogram = [1, 0, 3]
func.func @scalar_source_over_several_dims(%i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#V], f32> {
  %one = rf.constant 1.0 : f32
  %histogram = rf.scatter sum %one at %i over [#B, #T] into [#V] : !Scalar, !I -> !rf.tensor<[#V], f32>
  return %histogram : !rf.tensor<[#V], f32>
}

// GIVEN: %x=[[1,2,4]] %i=[[5,2,5]] %t=[3]
// GIVES: %sum = [[[0, 0], [2, 0], [0, 5]]]
func.func @several_output_dims(%x: !X, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#B, #V, #W], f32> {
  %sum = rf.scatter sum %x at %i over [#T] into [#V, #W] : !X, !I -> !rf.tensor<[#B, #V, #W], f32>
  return %sum : !rf.tensor<[#B, #V, #W], f32>
}

// GIVEN: %x=[[1,2,4],[8,9,nan]] %i=[[0,1,1],[0,1,9]] %t=[3,2] %s=[2,1]
// GIVES: %max = [[1, 4], [8, 0]]
// GIVES: %max:size1 = [2, 1]
func.func @ragged_output_dim(%x: !X, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) -> !rf.tensor<[#B, #S], f32> {
  %max = rf.scatter max %x at %i over [#T] into [#S](%s) : !X, !I -> !rf.tensor<[#B, #S], f32>
  return %max : !rf.tensor<[#B, #S], f32>
}

// GIVEN: %x=[[1,2]] %i=[[0,3]] %t=[2]
// FAILS: scatter.mlir:\d+: index 3 from input 'arg1' is out of range for \["class"\], which has 3 positions
// GIVEN: %x=[[1,2]] %i=[[-1,0]] %t=[2]
// FAILS: index -1 from input 'arg1' is out of range
func.func @index_out_of_range(%x: !X, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Y {
  %sum = rf.scatter sum %x at %i over [#T] into [#V] : !X, !I -> !Y
  return %sum : !Y
}

// GIVEN: %x=[[1,2,4]] %i=[[-1,1,3]] %t=[3]
// GIVES: %sum = [[0, 2, 0]]
func.func @unchecked_drops_elements(%x: !X, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Y {
  %sum = rf.scatter sum %x at %i over [#T] into [#V] unchecked : !X, !I -> !Y
  return %sum : !Y
}

#M = #rf.dim<"members", per [#B, #V]>
!Positions = !rf.tensor<[#B, #V, #M], i32>
// GIVEN: %i=[[2,0,2,-1],[1,0,0,0]] %t=[4,1]
// GIVES: %sizes = [[1, 0, 2], [0, 1, 0]]
// GIVES: %first = [[1, 0, 0], [0, 0, 0]]
// GIVES: %second = [[0, 0, 2], [0, 0, 0]]
func.func @bucketize(%i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!J, !J, !J) {
  %m, %positions = rf.bucketize %i over [#T] into [#V] : !I -> !rf.dim<#M>, !Positions
  %sizes = rf.dim_size %m : !rf.dim<#M> -> !J
  %zero = rf.constant 0 : i32
  %one = rf.constant 1 : i32
  %first = rf.gather %positions at %zero along [#M] : !Positions, !rf.tensor<[], i32> -> !J
  %second = rf.gather %positions at %one along [#M] : !Positions, !rf.tensor<[], i32> -> !J
  return %sizes, %first, %second : !J, !J, !J
}
