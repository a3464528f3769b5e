// Sums the frames of each class.
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B], spatial>
#F = #rf.dim<"feature", 2, feature>
#V = #rf.dim<"class", 2>
!X = !rf.tensor<[#B, #T, #F], f32>
!I = !rf.tensor<[#B, #T], i32, sparse #V>
!Y = !rf.tensor<[#B, #V, #F], f32>

func.func @main(%x: !X {rf.name = "data"}, %i: !I {rf.name = "classes"}, %b: !rf.dim<#B>, %t: !rf.dim<#T>)
    -> (!Y {rf.name = "sums"}) {
  %sums = rf.scatter sum %x at %i over [#T] into [#V] : !X, !I -> !Y
  return %sums : !Y
}
