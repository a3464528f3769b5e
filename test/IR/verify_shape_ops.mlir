// RUN: rf-opt %s --split-input-file --verify-diagnostics

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @reshape_takes_dims_of_the_source(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{cannot reshape "class": the source has dims ["feature"]}}
  %0 = rf.reshape %x along [#V] into [#H] : !rf.tensor<[#F], f32> -> !rf.tensor<[#H], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @reshape_keeps_the_count(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{cannot turn the 6 positions of ["feature"] into the 8 of ["heads", "class"]}}
  %0 = rf.reshape %x along [#F] into [#H, #V] : !rf.tensor<[#F], f32> -> !rf.tensor<[#H, #V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#D = #rf.dim<"depth", 3>
func.func @new_dims_are_new(%x: !rf.tensor<[#F, #H], f32>) {
  // expected-error @below {{cannot add "heads": the result already has the dims ["heads"]}}
  %0 = rf.reshape %x along [#F] into [#H, #D] : !rf.tensor<[#F, #H], f32> -> !rf.tensor<[#H, #D], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#D = #rf.dim<"depth", 3>
func.func @result_has_the_new_dims(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{should give the dims ["heads", "depth"], but its result has ["heads"]}}
  %0 = rf.reshape %x along [#F] into [#H, #D] : !rf.tensor<[#F], f32> -> !rf.tensor<[#H], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#D = #rf.dim<"depth", 3>
func.func @result_has_the_element_type(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{should give 'f32', but its result is 'f64'}}
  %0 = rf.reshape %x along [#F] into [#H, #D] : !rf.tensor<[#F], f32> -> !rf.tensor<[#H, #D], f64>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#D = #rf.dim<"depth", 3>
func.func @slice_takes_one_dim(%x: !rf.tensor<[#F, #H], f32>) {
  // expected-error @below {{needs 1 entry in 'along', but has 2}}
  %0 = rf.slice %x along [#F, #H] into [#D] : !rf.tensor<[#F, #H], f32> -> !rf.tensor<[#D], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#D = #rf.dim<"depth", 3>
func.func @start_is_an_integer(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[], f32>) {
  // expected-error @below {{needs integers as its start, not 'f32'}}
  %0 = rf.slice %x along [#F] into [#D] start %i : !rf.tensor<[#F], f32>, !rf.tensor<[], f32> -> !rf.tensor<[#D], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#D = #rf.dim<"depth", 3>
func.func @start_has_kept_dims(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{has a start over ["feature"], but keeps only []}}
  %0 = rf.slice %x along [#F] into [#D] start %i : !rf.tensor<[#F], f32>, !rf.tensor<[#F], i32> -> !rf.tensor<[#D], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#D = #rf.dim<"depth", 3>
func.func @step_is_in_range(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{has 2147483648 in 'step', which is outside [-2147483647, 2^31)}}
  %0 = rf.slice %x along [#F] into [#D] step 2147483648 : !rf.tensor<[#F], f32> -> !rf.tensor<[#D], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#D = #rf.dim<"depth", 3>
#V = #rf.dim<"class", 4>
func.func @pad_has_an_amount_per_dim(%x: !rf.tensor<[#F, #H], f32>, %i: !rf.tensor<[], i32>) {
  // expected-error @below {{needs 2 entries in 'left', but has 1}}
  %0 = rf.pad constant %x along [#F, #H] into [#V, #D] left %i : !rf.tensor<[#F, #H], f32>, !rf.tensor<[], i32> -> !rf.tensor<[#V, #D], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#V = #rf.dim<"class", 4>
func.func @amount_is_an_integer(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[], f32>) {
  // expected-error @below {{needs integers as its left amount, not 'f32'}}
  %0 = rf.pad constant %x along [#F] into [#V] left %i : !rf.tensor<[#F], f32>, !rf.tensor<[], f32> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#V = #rf.dim<"class", 4>
func.func @fill_has_the_element_type(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[], i32>, %y: !rf.tensor<[], f64>) {
  // expected-error @below {{needs a fill of 'f32', not 'f64'}}
  %0 = rf.pad constant %x along [#F] into [#V] left %i fill %y : !rf.tensor<[#F], f32>, !rf.tensor<[], i32> fill !rf.tensor<[], f64> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#V = #rf.dim<"class", 4>
func.func @fill_has_kept_dims(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[], i32>, %y: !rf.tensor<[#F], f32>) {
  // expected-error @below {{has a fill over ["feature"], but keeps only []}}
  %0 = rf.pad constant %x along [#F] into [#V] left %i fill %y : !rf.tensor<[#F], f32>, !rf.tensor<[], i32> fill !rf.tensor<[#F], f32> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#V = #rf.dim<"class", 4>
func.func @only_constant_has_a_fill(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[], i32>, %y: !rf.tensor<[], f32>) {
  // expected-error @below {{takes no fill in the mode reflect}}
  %0 = rf.pad reflect %x along [#F] into [#V] left %i fill %y : !rf.tensor<[#F], f32>, !rf.tensor<[], i32> fill !rf.tensor<[], f32> -> !rf.tensor<[#V], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 6>
#V = #rf.dim<"class", 4>
func.func @reflected_lengths_stay_in_place(%x: !rf.tensor<[#B, #T], f32>, %i: !rf.tensor<[], i32>, %j: !rf.tensor<[], i32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{cannot pad both "time" and "batch", which its lengths vary over, in the mode reflect}}
  %0 = rf.pad reflect %x along [#B, #T] into [#V, #F] left %i, %j : !rf.tensor<[#B, #T], f32>, !rf.tensor<[], i32>, !rf.tensor<[], i32> -> !rf.tensor<[#V, #F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @concat_has_a_dim_per_source(%x: !rf.tensor<[#H], f32>, %y: !rf.tensor<[#V], f32>) {
  // expected-error @below {{needs 2 entries in 'along', but has 1}}
  %0 = rf.concat %x, %y along [#H] into [#F] : !rf.tensor<[#H], f32>, !rf.tensor<[#V], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @each_source_has_its_dim(%x: !rf.tensor<[#H], f32>, %y: !rf.tensor<[#V], f32>) {
  // expected-error @below {{cannot join along "heads": the source has dims ["class"]}}
  %0 = rf.concat %x, %y along [#H, #H] into [#V] : !rf.tensor<[#H], f32>, !rf.tensor<[#V], f32> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @sources_have_one_type(%x: !rf.tensor<[#H], f32>, %y: !rf.tensor<[#V], i32>) {
  // expected-error @below {{should give 'i32', but its result is 'f32'}}
  %0 = rf.concat %x, %y along [#H, #V] into [#F] : !rf.tensor<[#H], f32>, !rf.tensor<[#V], i32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#D = #rf.dim<"depth", 3>
func.func @sizes_add_up(%x: !rf.tensor<[#H], f32>, %y: !rf.tensor<[#D], f32>) {
  // expected-error @below {{joins 5 positions, but "feature" has 6}}
  %0 = rf.concat %x, %y along [#H, #D] into [#F] : !rf.tensor<[#H], f32>, !rf.tensor<[#D], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#D = #rf.dim<"depth", 3>
func.func @stack_has_a_position_per_source(%x: !rf.tensor<[#F], f32>, %y: !rf.tensor<[#F], f32>) {
  // expected-error @below {{has 2 sources, so "depth" must have that static size}}
  %0 = rf.stack %x, %y into [#D] : !rf.tensor<[#F], f32>, !rf.tensor<[#F], f32> -> !rf.tensor<[#D, #F], f32>
  return
}

// -----

#H = #rf.dim<"heads", 2>
func.func @stacked_dim_is_new(%x: !rf.tensor<[#H], f32>, %y: !rf.tensor<[#H], f32>) {
  // expected-error @below {{cannot add "heads": the result already has the dims ["heads"]}}
  %0 = rf.stack %x, %y into [#H] : !rf.tensor<[#H], f32>, !rf.tensor<[#H], f32> -> !rf.tensor<[#H], f32>
  return
}
