// RUN: %check_execution %s
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#S = #rf.dim<"source", per [#B]>
#F = #rf.dim<"feature", 4>
#D = #rf.dim<"derived", per [#B], auto>
#E = #rf.dim<"other", per [#B], auto>
#N = #rf.dim<"nested", per [#B, #T]>
!Lengths = !rf.tensor<[#B], i32>
!Extent = !rf.tensor<[], i32>

// GIVEN: %t=[3,1,0]
// GIVES: %lengths = [3, 1, 0]
// GIVES: %extent = 3
// GIVES: %batch = 3
// GIVES: %static = 4
// GIVEN: %t=[]
// GIVES: %lengths = []
// GIVES: %extent = 0
// GIVES: %batch = 0
// GIVES: %static = 4
func.func @sizes(%b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Lengths, !Extent, !Extent, !Extent) {
  %lengths = rf.dim_size %t : !rf.dim<#T> -> !Lengths
  %extent = rf.dim_extent %t : !rf.dim<#T> -> !Extent
  %batch = rf.dim_size %b : !rf.dim<#B> -> !Extent
  %f = rf.static_dim : !rf.dim<#F>
  %static = rf.dim_extent %f : !rf.dim<#F> -> !Extent
  return %lengths, %extent, %batch, %static : !Lengths, !Extent, !Extent, !Extent
}

// GIVEN: %t=[2,1] %n=[[1,3],[2,9]]
// GIVES: %extent = 3
func.func @nested_extent_ignores_padding(%b: !rf.dim<#B>, %t: !rf.dim<#T>, %n: !rf.dim<#N>) -> !Extent {
  %extent = rf.dim_extent %n : !rf.dim<#N> -> !Extent
  return %extent : !Extent
}

// GIVEN: %t=[5,1] %s=[1,6]
// GIVES: %extent = 7
func.func @extent_of_a_sum_is_the_largest_sum(%b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) -> !Extent {
  %d = rf.derive_dim add %t, %s : !rf.dim<#T>, !rf.dim<#S> -> !rf.dim<#D>
  %extent = rf.dim_extent %d : !rf.dim<#D> -> !Extent
  return %extent : !Extent
}

// GIVEN: %t=[7,1,0] %s=[2,3,1]
// GIVES: %down = [3, 0, 0]
// GIVES: %up = [4, 1, 0]
// GIVEN: %t=[7,1] %s=[2,0]
// FAILS: dims.mlir:\d+: integer division by zero
func.func @division_by_a_dim(%b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) -> (!Lengths, !Lengths) {
  %d = rf.derive_dim floordiv %t, %s : !rf.dim<#T>, !rf.dim<#S> -> !rf.dim<#D>
  %e = rf.derive_dim ceildiv %t, %s : !rf.dim<#T>, !rf.dim<#S> -> !rf.dim<#E>
  %down = rf.dim_size %d : !rf.dim<#D> -> !Lengths
  %up = rf.dim_size %e : !rf.dim<#E> -> !Lengths
  return %down, %up : !Lengths, !Lengths
}

// GIVEN: %t=[0,2]
// FAILS: the program gives "derived" the length -2.*outside \[0, 2\^31\)
func.func @negative_length_as_an_axis(%b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#D], i32> {
  %d = rf.derive_dim mul -1, %t : !rf.dim<#T> -> !rf.dim<#D>
  %positions = rf.iota %d : !rf.tensor<[#D], i32>
  return %positions : !rf.tensor<[#D], i32>
}

// GIVEN: %counts=[2,0,1]
// GIVES: %repeated = [[2, 2], [0, 0], [1, 0]]
// GIVES: %repeated:size1 = [2, 0, 1]
// GIVEN: %counts=[2,-1]
// FAILS: dims.mlir:\d+: the program gives "derived" the length -1
func.func @bind_dim(%counts: !Lengths, %b: !rf.dim<#B>) -> !rf.tensor<[#B, #D], i32> {
  %d = rf.bind_dim %counts : !Lengths -> !rf.dim<#D>
  %repeated = rf.expand_dims %counts by [#D](%d) : !Lengths -> !rf.tensor<[#B, #D], i32>
  return %repeated : !rf.tensor<[#B, #D], i32>
}

#Swapped = #rf.dim<"swapped", per [#T, #B]>
// GIVEN: %counts=[[1,2],[3,-7]] %t=[2,1]
// GIVES: %lengths = [[1, 2], [3, 0]]
func.func @bind_dim_matches_by_tag_and_ignores_padding(%counts: !rf.tensor<[#B, #T], i64>, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#B, #T], i32> {
  %d = rf.bind_dim %counts : !rf.tensor<[#B, #T], i64> -> !rf.dim<#Swapped>
  %lengths = rf.dim_size %d : !rf.dim<#Swapped> -> !rf.tensor<[#B, #T], i32>
  return %lengths : !rf.tensor<[#B, #T], i32>
}

// GIVEN: %x=0
// GIVES: %extent = 4294967300
func.func @extent_past_32_bits(%x: !rf.tensor<[], i64>) -> !rf.tensor<[], i64> {
  %huge = rf.static_dim : !rf.dim<#rf.dim<"huge", 4294967300>>
  %extent = rf.dim_extent %huge : !rf.dim<#rf.dim<"huge", 4294967300>> -> !rf.tensor<[], i64>
  return %extent : !rf.tensor<[], i64>
}
