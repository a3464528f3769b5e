// Two entry points that multiply by one matrix, of which each makes the same tiles.
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#I = #rf.dim<"in", 2048>
#O = #rf.dim<"out", 2048>
!W = !rf.tensor<[#I, #O], f32>
!X = !rf.tensor<[#B, #T, #I], f32>
!Y = !rf.tensor<[#B, #T, #O], f32>
!Frame = !rf.tensor<[#B, #I], f32>
!Row = !rf.tensor<[#B, #O], f32>

func.func @encode(%x: !X {rf.name = "data"}, %w: !W {rf.name = "matrix", rf.weight},
                  %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!Y {rf.name = "encoded"}) {
  %y = rf.matmul %x, %w over [#I] : !X, !W -> !Y
  return %y : !Y
}

func.func @step(%x: !Frame {rf.name = "state"}, %w: !W {rf.name = "matrix", rf.weight},
                %b: !rf.dim<#B>) -> (!Row {rf.name = "state"}) {
  %y = rf.matmul %x, %w over [#I] : !Frame, !W -> !Row
  return %y : !Row
}
