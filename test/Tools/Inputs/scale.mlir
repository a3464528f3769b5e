// Multiplies each frame by a weight.
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#F = #rf.dim<"feature", 2, feature>
!X = !rf.tensor<[#B, #T, #F], f32>
!W = !rf.tensor<[#F], f32>

func.func @main(%x: !X {rf.name = "data"}, %w: !W {rf.name = "layer.scale", rf.weight},
                %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !X {
  %y = rf.combine mul %x, %w : !X, !W -> !X
  return %y : !X
}
