// RUN: %check_execution %s
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#V = #rf.dim<"class", 3>
#F = #rf.dim<"feature", 2>
!X = !rf.tensor<[#B, #T], f32>
!I = !rf.tensor<[#B], i32>
!Y = !rf.tensor<[#B], f32>
!Table = !rf.tensor<[#V, #F], f32>
!Labels = !rf.tensor<[#B, #T], i64, sparse #V>

// LET ragged: %x=[[1,2,3,nan],[4,nan,nan,nan],[nan,nan,nan,nan]] %t=[3,1,0]

// GIVEN: %table=[[1,2],[3,4],[5,6]] %labels=[[2,0],[1,-99999999999]] %t=[2,1]
// GIVES: %rows = [[[5, 6], [1, 2]], [[3, 4], [0, 0]]]
func.func @embedding_ignores_wild_padding(%table: !Table, %labels: !Labels, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#B, #T, #F], f32> {
  %rows = rf.gather %table at %labels along [#V] : !Table, !Labels -> !rf.tensor<[#B, #T, #F], f32>
  return %rows : !rf.tensor<[#B, #T, #F], f32>
}

// GIVEN: $ragged %i=[2,1,0]
// GIVES: %y = [3, 0, 0]
// GIVEN: $ragged %i=[3,0,0]
// FAILS: gather.mlir:\d+: index 3 from input 'arg1' is out of range for \["time"\], which has 3 positions
// GIVEN: $ragged %i=[0,-1,0]
// FAILS: index -1 from input 'arg1' is out of range
func.func @checked(%x: !X, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Y {
  %y = rf.gather %x at %i along [#T] : !X, !I -> !Y
  return %y : !Y
}

// GIVEN: $ragged %i=[-5,7,0]
// GIVES: %clipped = [1, 4, 0]
// GIVES: %unchecked = [0, 0, 0]
// GIVEN: $ragged %i=[1,0,2]
// GIVES: %clipped = [2, 4, 0]
// GIVES: %unchecked = [2, 4, 0]
func.func @clip_and_unchecked(%x: !X, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Y, !Y) {
  %clipped = rf.gather %x at %i along [#T] clip : !X, !I -> !Y
  %unchecked = rf.gather %x at %i along [#T] unchecked : !X, !I -> !Y
  return %clipped, %unchecked : !Y, !Y
}

// GIVEN: %x=[[1,2],[3,77]] %t=[2,1] %i=[0,1]
// GIVES: %y = [1, 77]
func.func @in_bounds_reads_stored_padding(%x: !X, %i: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Y {
  %y = rf.gather %x at %i along [#T] in_bounds : !X, !I -> !Y
  return %y : !Y
}

// GIVEN: $ragged %sequence=[1,0,1] %frame=[0,2,2]
// GIVES: %y = [4, 3, 0]
func.func @several_dims(%x: !X, %sequence: !I, %frame: !I, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Y {
  %y = rf.gather %x at %frame, %sequence along [#T, #B] : !X, !I, !I -> !Y
  return %y : !Y
}

// GIVEN: $ragged %i=1
// GIVES: %y = [4, 0, 0]
func.func @along_the_batch(%x: !X, %i: !rf.tensor<[], i32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#T], f32> {
  %y = rf.gather %x at %i along [#B] : !X, !rf.tensor<[], i32> -> !rf.tensor<[#T], f32>
  return %y : !rf.tensor<[#T], f32>
}
