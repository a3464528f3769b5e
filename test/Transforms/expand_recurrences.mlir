// RUN: rf-opt %s --rf-expand-recurrences | FileCheck %s --implicit-check-not=rf.while --implicit-check-not=rf.matmul
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 2>
#G = #rf.dim<"G", 8>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!Frames = !rf.tensor<[#B, #T, #F], f32>
!State = !rf.tensor<[#B, #F], f32>
!Weight = !rf.tensor<[#G, #F], f32>
!Labels = !rf.tensor<[#B, #T], i32>

// CHECK-LABEL: func @lstm_multiplies_its_input_before_the_loop(
//       CHECK:   rf.matmul %arg0
//       CHECK:   rf.while
//       CHECK:     rf.matmul
//       CHECK:     rf.pad
//       CHECK:     rf.yield
func.func @lstm_multiplies_its_input_before_the_loop(%x: !Frames, %h: !State, %w: !Weight, %b: !B, %t: !T) -> !Frames {
  %0:3 = rf.lstm %x, %h, %h, %w, %w along [#T] channels [#F, #F] : !Frames, !State, !State, !Weight, !Weight -> !Frames, !State
  return %0#0 : !Frames
}

//   CHECK-LABEL: func @single_step_needs_no_loop(
// CHECK-COUNT-2:   rf.matmul
func.func @single_step_needs_no_loop(%h: !State, %w: !Weight, %b: !B) -> !State {
  %0:3 = rf.lstm %h, %h, %h, %w, %w along [] channels [#F, #F] : !State, !State, !State, !Weight, !Weight -> !State, !State
  return %0#0 : !State
}

// CHECK-LABEL: func @best_score_needs_no_way_back(
//       CHECK:   rf.while
//   CHECK-NOT:     rf.pad
//       CHECK:     rf.yield
func.func @best_score_needs_no_way_back(%x: !Frames, %y: !Labels, %b: !B, %t: !T) -> !rf.tensor<[#B], f32> {
  %0 = rf.ctc_loss %x, %y along [#T, #T] classes [#F] blank 0 max_approx : !Frames, !Labels -> !rf.tensor<[#B], f32>
  return %0 : !rf.tensor<[#B], f32>
}

// CHECK-LABEL: func @a_step_of_the_edit_distance_is_elementwise(
//       CHECK:   rf.while
//   CHECK-NOT:     rf.{{reduce|cumsum}}
//       CHECK:     rf.yield
func.func @a_step_of_the_edit_distance_is_elementwise(%y: !Labels, %b: !B, %t: !T) -> !rf.tensor<[#B], i32> {
  %0 = rf.edit_distance %y, %y along [#T, #T] : !Labels, !Labels -> !rf.tensor<[#B], i32>
  return %0 : !rf.tensor<[#B], i32>
}
