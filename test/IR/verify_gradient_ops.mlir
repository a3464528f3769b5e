// RUN: rf-opt %s --split-input-file --verify-diagnostics

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
func.func @gradient_has_an_output(%x: !F) {
  // expected-error @below {{needs an output and a source}}
  %0 = "rf.gradient"(%x) <{operandSegmentSizes = array<i32: 0, 0, 1>}> : (!F) -> !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
func.func @gradient_has_a_source(%x: !F) {
  // expected-error @below {{needs an output and a source}}
  "rf.gradient"(%x) <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (!F) -> ()
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
!I = !rf.tensor<[#F], i32>
func.func @outputs_hold_floats(%x: !F, %i: !I) {
  // expected-error @below {{needs floats, not int32}}
  %0 = rf.gradient %i wrt %x : !I -> !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
!I = !rf.tensor<[#F], i32>
func.func @sources_hold_floats(%x: !F, %i: !I) {
  // expected-error @below {{needs floats, not int32}}
  %0 = rf.gradient %x wrt %i : !F -> !I
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
func.func @each_output_has_a_seed(%x: !F) {
  // expected-error @below {{needs one seed for each output, with its type}}
  %0 = "rf.gradient"(%x, %x, %x, %x) <{operandSegmentSizes = array<i32: 2, 1, 1>}> : (!F, !F, !F, !F) -> !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
#H = #rf.dim<"heads", 3>
!F = !rf.tensor<[#F], f32>
!H = !rf.tensor<[#H], f32>
func.func @seeds_have_the_types_of_the_outputs(%x: !F, %h: !H) {
  // expected-error @below {{needs one seed for each output, with its type}}
  %0 = "rf.gradient"(%x, %h, %x) <{operandSegmentSizes = array<i32: 1, 1, 1>}> : (!F, !H, !F) -> !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
#H = #rf.dim<"heads", 3>
!F = !rf.tensor<[#F], f32>
!H = !rf.tensor<[#H], f32>
func.func @results_have_the_types_of_the_sources(%x: !F) {
  // expected-error @below {{should give the types of its sources}}
  %0 = "rf.gradient"(%x, %x) <{operandSegmentSizes = array<i32: 1, 0, 1>}> : (!F, !F) -> !H
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
func.func @a_computed_source_is_watched(%x: !F) {
  %y = rf.activation exp %x : !F -> !F
  // expected-error @below {{needs an rf.watch on source 1, which is no argument of the function}}
  %0:2 = rf.gradient %y wrt %x, %y : !F -> !F, !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
!Flag = !rf.tensor<[], i1>
func.func @a_carried_source_is_watched(%x: !F, %ok: !Flag) {
  %0 = rf.while %ok, %x : !Flag, !F -> !F {
  ^bb0(%carried: !F):
    // expected-error @below {{needs an rf.watch on source 0}}
    %1 = rf.gradient %carried wrt %carried : !F -> !F
    rf.yield %ok, %1 : !Flag, !F
  }
  return
}

// -----

#F = #rf.dim<"feature", 2>
!I = !rf.tensor<[#F], i32>
func.func @watch_takes_floats(%i: !I) {
  // expected-error @below {{needs floats, not int32}}
  %0 = rf.watch %i : !I
  return
}

// -----

#F = #rf.dim<"feature", 2>
!I = !rf.tensor<[#F], i32>
func.func @stop_gradient_takes_floats(%i: !I) {
  // expected-error @below {{needs floats, not int32}}
  %0 = rf.stop_gradient %i : !I
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
!I = !rf.tensor<[#F], i32>
func.func @scaled_gradient_takes_floats(%x: !F, %i: !I) {
  // expected-error @below {{needs floats, not int32}}
  %0 = rf.scaled_gradient %i scale %x : !I, !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
#H = #rf.dim<"heads", 3>
!F = !rf.tensor<[#F], f32>
!H = !rf.tensor<[#H], f32>
func.func @scale_has_no_other_dims(%x: !F, %h: !H) {
  // expected-error @below {{has a scale over ["heads"], which the result lacks}}
  %0 = rf.scaled_gradient %x scale %h : !F, !H
  return
}

// -----

#F = #rf.dim<"feature", 2>
#H = #rf.dim<"heads", 3>
!F = !rf.tensor<[#F], f32>
!H = !rf.tensor<[#H], f32>
func.func @shift_has_no_other_dims(%x: !F, %h: !H) {
  // expected-error @below {{has a shift over ["heads"], which the result lacks}}
  %0 = rf.scaled_gradient %x scale %x shift %h : !F, !F, !H
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
func.func @over_needs_a_shift(%x: !F) {
  // expected-error @below {{has 'over' without a shift}}
  %0 = rf.scaled_gradient %x scale %x over [#F] : !F, !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
#H = #rf.dim<"heads", 3>
!F = !rf.tensor<[#F], f32>
func.func @over_lists_dims_of_the_source(%x: !F) {
  // expected-error @below {{cannot sum over "heads": the source has dims ["feature"]}}
  %0 = rf.scaled_gradient %x scale %x shift %x over [#H] : !F, !F, !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
func.func @a_function_pauses_once(%x: !F) {
  rf.pause %x answered [] : !F
  // expected-error @below {{is the second of its function}}
  rf.pause %x answered [] : !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
!Flag = !rf.tensor<[], i1>
func.func @no_pause_in_a_loop(%x: !F, %ok: !Flag) {
  rf.while %ok : !Flag {
    // expected-error @below {{cannot be in a loop or a branch}}
    rf.pause %x answered [] : !F
    rf.yield %ok : !Flag
  }
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
func.func @each_answer_is_listed(%x: !F) {
  // expected-error @below {{needs 1 entry in 'answered', but has 0}}
  %0 = rf.pause %x answered [] : !F -> !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
func.func @answered_lists_operands(%x: !F) {
  // expected-error @below {{has no operand 1 to answer}}
  %0 = rf.pause %x answered [1] : !F -> !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
!F = !rf.tensor<[#F], f32>
func.func @answered_does_not_wrap(%x: !F) {
  // expected-error @below {{has no operand -1 to answer}}
  %0 = rf.pause %x answered [-1] : !F -> !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
#H = #rf.dim<"heads", 3>
!F = !rf.tensor<[#F], f32>
!H = !rf.tensor<[#H], f32>
func.func @an_answer_has_the_type_of_its_operand(%x: !F, %h: !H) {
  // expected-error @below {{should answer operand 1 with its type}}
  %0 = rf.pause %x, %h answered [1] : !F, !H -> !F
  return
}

// -----

#F = #rf.dim<"feature", 2>
!I = !rf.tensor<[#F], i32>
func.func @answers_hold_floats(%i: !I) {
  // expected-error @below {{needs floats, not int32}}
  %0 = rf.pause %i answered [0] : !I -> !I
  return
}

// -----

func.func @a_pause_hands_something_over() {
  // expected-error @below {{needs a tensor to hand over}}
  "rf.pause"() <{answered = array<i64>}> : () -> ()
  return
}
