// RUN: rf-opt %s --split-input-file --verify-diagnostics

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @reduced_dim_is_a_dim_of_the_source(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{cannot reduce over "class": the source has dims ["feature"]}}
  %0 = rf.reduce sum %x over [#V] : !rf.tensor<[#F], f32> -> !rf.tensor<[], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#D = #rf.dim<"derived", per [#B]>
func.func @error_points_to_a_derived_dim(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-note @below {{"derived" is derived from "time" here; did you mean it?}}
  %d = rf.derive_dim ceildiv %t, 4 : !rf.dim<#T> -> !rf.dim<#D>
  %0 = rf.iota %d : !rf.tensor<[#D], f32>
  // expected-error @below {{cannot reduce over "time": the source has dims ["derived"]}}
  %1 = rf.reduce sum %0 over [#T] : !rf.tensor<[#D], f32> -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @error_explains_dims_of_one_name(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{cannot reduce over "feature"}}
  // expected-note @below {{two declarations of "feature" are two dims}}
  %0 = rf.reduce sum %x over [#rf.dim<"feature", 4, id 1>] : !rf.tensor<[#F], f32> -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @reduced_dim_is_listed_once(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{lists "feature" twice}}
  %0 = rf.reduce sum %x over [#F, #F] : !rf.tensor<[#F], f32> -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @reduction_has_the_remaining_dims(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{should give the dims [], but its result has ["feature"]}}
  %0 = rf.reduce sum %x over [#F] : !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @integer_sum_is_i64(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{should give 'i64', but its result is 'i32'}}
  %0 = rf.reduce sum %i over [#F] : !rf.tensor<[#F], i32> -> !rf.tensor<[], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @argmax_is_i64(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{should give 'i64', but its result is 'f32'}}
  %0 = rf.reduce argmax %x over [#F] : !rf.tensor<[#F], f32> -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @mean_takes_floats(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{mean needs floats, not int32}}
  %0 = rf.reduce mean %i over [#F] : !rf.tensor<[#F], i32> -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @any_takes_bool(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{any needs bool, not float32}}
  %0 = rf.reduce any %x over [#F] : !rf.tensor<[#F], f32> -> !rf.tensor<[], i1>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @moments_take_floats(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{needs floats, not int32}}
  %0:2 = rf.moments %i over [#F] : !rf.tensor<[#F], i32> -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @moments_are_over_dims_of_the_source(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{cannot reduce over "class": the source has dims ["feature"]}}
  %0:2 = rf.moments %x over [#V] : !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @moments_have_the_remaining_dims(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{should give the dims [], but its result has ["feature"]}}
  %0:2 = rf.moments %x over [#F] : !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @correction_has_no_other_dims(%x: !rf.tensor<[#F], f32>, %v: !rf.tensor<[#V], f32>) {
  // expected-error @below {{has a correction over ["class"], which the result lacks}}
  %0:2 = rf.moments %x over [#F] correction %v : !rf.tensor<[#F], f32>, !rf.tensor<[#V], f32> -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @softmax_takes_floats(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{needs floats, not int32}}
  %0 = rf.softmax %i over [#F] : !rf.tensor<[#F], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @softmax_is_over_dims_of_the_source(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{cannot normalize over "class": the source has dims ["feature"]}}
  %0 = rf.softmax %x over [#V] : !rf.tensor<[#F], f32>
  return
}
