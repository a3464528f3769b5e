// RUN: %check_execution %s
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#S = #rf.dim<"segment", per [#B]>
#N = #rf.dim<"nested", per [#B, #T]>
#D = #rf.dim<"derived", per [#B, #T]>
#V = #rf.dim<"class", 2>
!X = !rf.tensor<[#B, #T], f32>
!I = !rf.tensor<[#B, #T], i32>
!Y = !rf.tensor<[#B], f32>
!Scalar = !rf.tensor<[], f32>

// The last column lies beyond the extent, and counts for nothing.
// LET padded: %x=[[1,2,nan],[4,8,nan]] %t=[2,1]

// GIVEN: $padded
// GIVES: %sum = [3, 12]
// GIVES: %mean = [1.5, 6]
// GIVES: %variance = [0.25, 4]
// GIVES: %p = [[0.268941, 0.731059], [0.0179862, 0]]
func.func @stored_padding_counts(%x: !X, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Y, !Y, !Y, !X) {
  %sum = rf.reduce sum %x over [#T] unmasked : !X -> !Y
  %mean, %variance = rf.moments %x over [#T] unmasked : !X -> !Y
  %p = rf.softmax %x over [#T] unmasked : !X
  return %sum, %mean, %variance, %p : !Y, !Y, !Y, !X
}

// GIVEN: $padded
// GIVES: %sum = [5, 10]
func.func @batch_sees_ended_sequences(%x: !X, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#T], f32> {
  %sum = rf.reduce sum %x over [#B] unmasked : !X -> !rf.tensor<[#T], f32>
  return %sum : !rf.tensor<[#T], f32>
}

// GIVEN: $padded
// GIVES: %sum = [0.5, 16]
func.func @padding_of_intermediates_is_computed(%x: !X, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Y {
  %mean = rf.reduce mean %x over [#T] : !X -> !Y
  %squares = rf.combine squared_difference %x, %mean : !X, !Y -> !X
  %sum = rf.reduce sum %squares over [#T] unmasked : !X -> !Y
  return %sum : !Y
}

// GIVEN: $padded
// GIVES: %least = [0.268941, 0]
// GIVES: %least_log = [-1.313262, -inf]
func.func @masked_softmax_leaves_no_mass_in_padding(%x: !X, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Y, !Y) {
  %p = rf.softmax %x over [#T] : !X
  %log_p = rf.softmax log %x over [#T] : !X
  %least = rf.reduce min %p over [#T] unmasked : !X -> !Y
  %least_log = rf.reduce min %log_p over [#T] unmasked : !X -> !Y
  return %least, %least_log : !Y, !Y
}

// GIVEN: $padded %fill=100
// GIVES: %sum = [3, 104]
func.func @mask_fills_padding(%x: !X, %fill: !Scalar, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Y {
  %times = rf.iota %t : !rf.tensor<[#T], i32>
  %lengths = rf.dim_size %t : !rf.dim<#T> -> !rf.tensor<[#B], i32>
  %mask = rf.compare less %times, %lengths : !rf.tensor<[#T], i32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B, #T], i1>
  %filled = rf.where %mask, %x, %fill : !rf.tensor<[#B, #T], i1>, !X, !Scalar -> !X
  %sum = rf.reduce sum %filled over [#T] unmasked : !X -> !Y
  return %sum : !Y
}

// GIVEN: $padded %i=[[0,1,9],[1,1,9]]
// GIVES: %mean = [[1, 2], [0, 6]]
// GIVEN: $padded %i=[[0,1,0],[1,2,0]]
// FAILS: index 2 from input 'arg1' is out of range
func.func @scatter_takes_padding(%x: !X, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#B, #V], f32> {
  %mean = rf.scatter mean %x at %i over [#T] into [#V] unmasked : !X, !I -> !rf.tensor<[#B, #V], f32>
  return %mean : !rf.tensor<[#B, #V], f32>
}

// GIVEN: %x=[[1,2]] %i=[[0,9]] %t=[2] %s=[0]
// GIVES: %sum = [[]]
func.func @index_of_no_element_is_not_checked(%x: !X, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) -> !rf.tensor<[#B, #S, #V], f32> {
  %none = rf.expand_dims %x by [#S](%s) : !X -> !rf.tensor<[#B, #T, #S], f32>
  %sum = rf.scatter sum %none at %i over [#T] into [#V] unmasked : !rf.tensor<[#B, #T, #S], f32>, !I -> !rf.tensor<[#B, #S, #V], f32>
  return %sum : !rf.tensor<[#B, #S, #V], f32>
}

!Segments = !rf.tensor<[#B, #S], f32>
// GIVEN: %x=[[1,2],[4,8]] %i=[[0,1],[0,1]] %t=[2,2] %s=[2,1]
// GIVES: %after_masked = [3, 4]
// GIVES: %after_unmasked = [3, 12]
func.func @only_a_masked_scatter_clears_its_padding(%x: !X, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) -> (!Y, !Y) {
  %masked = rf.scatter max %x at %i over [#T] into [#S](%s) : !X, !I -> !Segments
  %unmasked = rf.scatter max %x at %i over [#T] into [#S](%s) unmasked : !X, !I -> !Segments
  %after_masked = rf.reduce sum %masked over [#S] unmasked : !Segments -> !Y
  %after_unmasked = rf.reduce sum %unmasked over [#S] unmasked : !Segments -> !Y
  return %after_masked, %after_unmasked : !Y, !Y
}

// GIVEN: %t=[2,1] %n=[[1,2],[3,9]]
// GIVES: %sum = [5, 4]
func.func @derived_lengths_are_zero_in_padding(%b: !rf.dim<#B>, %t: !rf.dim<#T>, %n: !rf.dim<#N>) -> !rf.tensor<[#B], i64> {
  %d = rf.derive_dim add %n, 1 : !rf.dim<#N> -> !rf.dim<#D>
  %lengths = rf.dim_size %d : !rf.dim<#D> -> !I
  %sum = rf.reduce sum %lengths over [#T] unmasked : !I -> !rf.tensor<[#B], i64>
  return %sum : !rf.tensor<[#B], i64>
}

// GIVEN: %table=[1,1] %i=[[0,1],[0,1]] %t=[2,1]
// GIVES: %p = [[0.5, 0.5], [0.5, 0]]
func.func @softmax_of_a_transposing_gather(%table: !rf.tensor<[#V], f32>, %i: !rf.tensor<[#T, #B], i32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !X {
  %x = rf.gather %table at %i along [#V] : !rf.tensor<[#V], f32>, !rf.tensor<[#T, #B], i32> -> !X
  %p = rf.softmax %x over [#T] unmasked : !X
  return %p : !X
}

// GIVEN: $padded %i=[1,0]
// GIVES: %sum = [4, 1]
func.func @masked_scatter_between_sequences_clears_its_padding(%x: !X, %i: !rf.tensor<[#B], i32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Y {
  %swapped = rf.scatter sum %x at %i over [#B] into [#B](%b) : !X, !rf.tensor<[#B], i32> -> !X
  %sum = rf.reduce sum %swapped over [#T] unmasked : !X -> !Y
  return %sum : !Y
}
