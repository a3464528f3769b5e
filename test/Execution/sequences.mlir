// RUN: %check_execution %s
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"targets", per [#B]>
#V = #rf.dim<"class", 3>
#F = #rf.dim<"feature", 1>
#G = #rf.dim<"gates", 4>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!S = !rf.dim<#S>
!Frames = !rf.tensor<[#B, #T, #F], f32>
!State = !rf.tensor<[#B, #F], f32>
!Weight = !rf.tensor<[#G, #F], f32>
!Scores = !rf.tensor<[#B, #T, #V], f32>
!Targets = !rf.tensor<[#B, #S], i32>
!Path = !rf.tensor<[#B, #T], i32>
!Loss = !rf.tensor<[#B], f32>

// The gates stay at 1/2, so c = (c + tanh(x + h)) / 2 and h = tanh(c) / 2.
// LET layer: %ff=[[0],[0],[1],[0]] %rec=[[0],[0],[1],[0]] %h=[[0],[1],[7]] %c=[[1],[0],[8]]
// GIVEN: $layer %x=[[[0],[1]],[[1],[nan]],[[nan],[nan]]] %t=[2,1,0]
// GIVES: %y = [[[0.2310586], [0.2929642]], [[0.2239275], [0]], [[0], [0]]]
// GIVES: %last_h = [[0.2929642], [0.2239275], [7]]
// GIVES: %last_c = [[0.6714431], [0.4820138], [8]]
// GIVEN: $layer %x=[[[nan]],[[nan]],[[nan]]] %t=[0,0,0]
// GIVES: %y = [[], [], []]
// GIVES: %last_h = [[0], [1], [7]]
// GIVES: %last_c = [[1], [0], [8]]
func.func @lstm(%x: !Frames, %h: !State, %c: !State, %ff: !Weight, %rec: !Weight, %b: !B, %t: !T) -> (!Frames, !State, !State) {
  %y, %last_h, %last_c = rf.lstm %x, %h, %c, %ff, %rec along [#T] channels [#F, #F] : !Frames, !State, !State, !Weight, !Weight -> !Frames, !State
  return %y, %last_h, %last_c : !Frames, !State, !State
}

// With scores of 0, the probability is the number of alignments. "0 0" needs a blank in between.
// LET zeros: %x=[[[0,0,0],[0,0,0],[0,0,0]],[[0,0,0],[0,0,0],[nan,nan,nan]],[[-1,-2,-3],[nan,nan,nan],[nan,nan,nan]]]
// GIVEN: $zeros %t=[3,2,1] %y=[[0,1],[0,0],[9,9]] %s=[2,2,0]
// GIVES: %loss = [-1.609438, inf, 3]
// GIVES: %finite = [-1.609438, 0, 3]
// GIVES: %rna = [-1.098612, 0, 3]
// GIVES: %best = [0, 0, 3]
// GIVES: %path = [[2, 0, 1], [2, 2, 0], [2, 0, 0]]
// GIVEN: $zeros %t=[0,0,1] %y=[[0],[9],[1]] %s=[1,0,1]
// GIVES: %loss = [inf, 0, 2]
// GIVES: %finite = [0, 0, 2]
// GIVES: %rna = [inf, 0, 2]
// GIVES: %best = [0, 0, 2]
// GIVES: %path = [[0], [0], [1]]
// GIVEN: $zeros %t=[3,2,1] %y=[[0],[3],[1]] %s=[1,1,1]
// FAILS: index 3 from input .*'arg1'.* is out of range for \["class"\]
func.func @ctc(%x: !Scores, %y: !Targets, %b: !B, %t: !T, %s: !S) -> (!Loss, !Loss, !Loss, !Loss, !Path) {
  %loss = rf.ctc_loss %x, %y along [#T, #S] classes [#V] blank 2 : !Scores, !Targets -> !Loss
  %finite = rf.ctc_loss %x, %y along [#T, #S] classes [#V] blank 2 zero_infinity : !Scores, !Targets -> !Loss
  %rna = rf.ctc_loss %x, %y along [#T, #S] classes [#V] blank 2 no_label_loop : !Scores, !Targets -> !Loss
  %best = rf.ctc_loss %x, %y along [#T, #S] classes [#V] blank 2 max_approx : !Scores, !Targets -> !Loss
  %path = rf.ctc_best_path %x, %y along [#T, #S] classes [#V] blank 2 : !Scores, !Targets -> !Path
  return %loss, %finite, %rna, %best, %path : !Loss, !Loss, !Loss, !Loss, !Path
}

// GIVEN: %x=[[1,2,3,4],[1,2,7,7],[7,7,7,7],[7,7,7,7]] %t=[4,2,0,0] %y=[[2,3,5],[7,7,7],[1,2,3],[7,7,7]] %s=[3,0,3,0]
// GIVES: %distance = [2, 2, 3, 0]
// GIVES: %none = [0, 0, 0, 0]
func.func @edit_distance(%x: !Path, %y: !Targets, %b: !B, %t: !T, %s: !S) -> (!rf.tensor<[#B], i32>, !rf.tensor<[#B], i32>) {
  %distance = rf.edit_distance %x, %y along [#T, #S] : !Path, !Targets -> !rf.tensor<[#B], i32>
  %none = rf.edit_distance %x, %x along [#T, #T] : !Path, !Path -> !rf.tensor<[#B], i32>
  return %distance, %none : !rf.tensor<[#B], i32>, !rf.tensor<[#B], i32>
}
