// RUN: rf-opt %s --split-input-file --verify-diagnostics

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @gather_is_along_dims_of_the_source(%x: !rf.tensor<[#F], f32>, %n: !rf.tensor<[], i64>) {
  // expected-error @below {{cannot gather along "class": the source has dims ["feature"]}}
  %0 = rf.gather %x at %n along [#V] : !rf.tensor<[#F], f32>, !rf.tensor<[], i64> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @gather_has_indices_for_each_dim(%x: !rf.tensor<[#F], f32>, %n: !rf.tensor<[], i64>) {
  // expected-error @below {{has 2 index tensors for ["feature"]}}
  %0 = rf.gather %x at %n, %n along [#F] : !rf.tensor<[#F], f32>, !rf.tensor<[], i64>, !rf.tensor<[], i64> -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @gather_indices_are_integers(%x: !rf.tensor<[#F], f32>, %s: !rf.tensor<[], f32>) {
  // expected-error @below {{needs integers as its indices, not 'f32'}}
  %0 = rf.gather %x at %s along [#F] : !rf.tensor<[#F], f32>, !rf.tensor<[], f32> -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @gather_has_the_dims_of_the_indices(%x: !rf.tensor<[#F], f32>, %k: !rf.tensor<[#V], i32>) {
  // expected-error @below {{should give the dims ["class"], but its result has ["feature"]}}
  %0 = rf.gather %x at %k along [#F] : !rf.tensor<[#F], f32>, !rf.tensor<[#V], i32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @gather_keeps_the_element_type(%x: !rf.tensor<[#F], f32>, %k: !rf.tensor<[#V], i32>) {
  // expected-error @below {{should give 'f32', but its result is 'i32'}}
  %0 = rf.gather %x at %k along [#F] : !rf.tensor<[#F], f32>, !rf.tensor<[#V], i32> -> !rf.tensor<[#V], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @scatter_has_one_of_seven_modes(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{scatter has no mode 'argmin'; its modes are sum, max, min, mean, logsumexp, logmeanexp, argmax}}
  %0 = rf.scatter argmin %x at %i over [#F] into [#V] : !rf.tensor<[#F], f32>, !rf.tensor<[#F], i32> -> !rf.tensor<[#V], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @scatter_indices_are_integers(%x: !rf.tensor<[#F], f32>, %c: !rf.tensor<[#F], i1>) {
  // expected-error @below {{needs integers as its indices, not 'i1'}}
  %0 = rf.scatter sum %x at %c over [#F] into [#V] : !rf.tensor<[#F], f32>, !rf.tensor<[#F], i1> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @scatter_is_over_dims_of_its_operands(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{cannot scatter over "class": the source has dims ["feature"]}}
  %0 = rf.scatter sum %x at %i over [#V] into [#V] : !rf.tensor<[#F], f32>, !rf.tensor<[#F], i32> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @scatter_has_an_output_dim(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{needs a dim to scatter into}}
  %0 = rf.scatter sum %x at %i over [#F] into [] : !rf.tensor<[#F], f32>, !rf.tensor<[#F], i32> -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @scatter_output_dim_is_new(%i: !rf.tensor<[#F], i32>, %v: !rf.tensor<[#V], f32>) {
  // expected-error @below {{cannot scatter into "class": the result already has the dims ["class"]}}
  %0 = rf.scatter sum %v at %i over [#F] into [#V] : !rf.tensor<[#V], f32>, !rf.tensor<[#F], i32> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @scatter_has_the_output_dims(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{should give the dims ["class"], but its result has ["feature"]}}
  %0 = rf.scatter sum %x at %i over [#F] into [#V] : !rf.tensor<[#F], f32>, !rf.tensor<[#F], i32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @fill_has_no_other_dims(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{has a fill over ["feature"], which the result lacks}}
  %0 = rf.scatter sum %x at %i over [#F] into [#V] fill %x : !rf.tensor<[#F], f32>, !rf.tensor<[#F], i32>, !rf.tensor<[#F], f32> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @scatter_logsumexp_takes_floats(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{logsumexp needs floats, not int32}}
  %0 = rf.scatter logsumexp %i at %i over [#F] into [#V] : !rf.tensor<[#F], i32>, !rf.tensor<[#F], i32> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @scatter_argmax_has_the_type_of_the_indices(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{should give 'i32', but its result is 'i64'}}
  %0 = rf.scatter argmax %x at %i over [#F] into [#V] : !rf.tensor<[#F], f32>, !rf.tensor<[#F], i32> -> !rf.tensor<[#V], i64>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
#M = #rf.dim<"members", per [#V]>
func.func @bucketize_takes_integers(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{needs integers as its indices, not 'f32'}}
  %0:2 = rf.bucketize %x over [#F] into [#V] : !rf.tensor<[#F], f32> -> !rf.dim<#M>, !rf.tensor<[#V, #M], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
#M = #rf.dim<"members", per [#V]>
func.func @bucketize_is_over_dims_of_the_indices(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{cannot scatter over "class": the source has dims ["feature"]}}
  %0:2 = rf.bucketize %i over [#V] into [#V] : !rf.tensor<[#F], i32> -> !rf.dim<#M>, !rf.tensor<[#V, #M], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
#S = #rf.dim<"scalar">
func.func @members_vary_over_the_buckets(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{has the buckets ["class"], but "scalar" varies over []}}
  %0:2 = rf.bucketize %i over [#F] into [#V] : !rf.tensor<[#F], i32> -> !rf.dim<#S>, !rf.tensor<[#V, #S], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
#M = #rf.dim<"members", per [#V]>
func.func @bucketize_has_positions_for_each_dim(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{has 0 tensors of positions for ["feature"]}}
  %0 = rf.bucketize %i over [#F] into [#V] : !rf.tensor<[#F], i32> -> !rf.dim<#M>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
#M = #rf.dim<"members", per [#V]>
func.func @positions_are_over_buckets_and_members(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{should give the dims ["class", "members"], but its result has ["members"]}}
  %0:2 = rf.bucketize %i over [#F] into [#V] : !rf.tensor<[#F], i32> -> !rf.dim<#M>, !rf.tensor<[#M], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
#M = #rf.dim<"members", per [#V]>
func.func @positions_are_i32(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{should give 'i32', but its result is 'i64'}}
  %0:2 = rf.bucketize %i over [#F] into [#V] : !rf.tensor<[#F], i32> -> !rf.dim<#M>, !rf.tensor<[#V, #M], i64>
  return
}
