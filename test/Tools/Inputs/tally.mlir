// Adds one entry of a table to a total, and swaps two weights.
#V = #rf.dim<"entry", 3>
!S = !rf.tensor<[], f32>
!I = !rf.tensor<[], i32>
!V = !rf.tensor<[#V], f32>

func.func @main(%total: !S {rf.name = "total", rf.weight}, %table: !V {rf.name = "table", rf.weight},
                %left: !V {rf.name = "left", rf.weight}, %right: !V {rf.name = "right", rf.weight},
                %i: !I {rf.name = "index"})
    -> (!S {rf.name = "total", rf.weight}, !S {rf.name = "total"},
        !V {rf.name = "left", rf.weight}, !V {rf.name = "right", rf.weight}, !V {rf.name = "seen"}) {
  %entry = rf.gather %table at %i along [#V] : !V, !I -> !S
  %sum = rf.combine add %total, %entry : !S, !S -> !S
  return %sum, %sum, %right, %left, %left : !S, !S, !V, !V, !V
}
