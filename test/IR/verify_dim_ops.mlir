// RUN: rf-opt %s --split-input-file --verify-diagnostics

#S = #rf.dim<"scalar">
func.func @static_dim_is_static() {
  // expected-error @below {{needs a static dim, but "scalar" is dynamic}}
  %0 = rf.static_dim : !rf.dim<#S>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#D = #rf.dim<"derived", per [#B]>
func.func @derivation_has_a_known_kind(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{unknown kind 'mod'; the known ones are add, sub, sub_left, mul, floordiv, div_left, div_right, ceildiv, ceildiv_left}}
  %0 = rf.derive_dim mod %t, 2 : !rf.dim<#T> -> !rf.dim<#D>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#D = #rf.dim<"derived", per [#B]>
func.func @derivation_has_two_operands(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{needs two operands, of which at most one is an integer}}
  %0 = "rf.derive_dim"(%t) <{kind = 0 : i32}> : (!rf.dim<#T>) -> !rf.dim<#D>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"scalar">
func.func @derivation_varies_like_its_operands(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{gives lengths over ["batch"], but "scalar" varies over []}}
  %0 = rf.derive_dim add %t, 1 : !rf.dim<#T> -> !rf.dim<#S>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @static_derivation_has_the_computed_size(%f: !rf.dim<#F>) {
  // expected-error @below {{should give "class" the static size 5}}
  %0 = rf.derive_dim add %f, 1 : !rf.dim<#F> -> !rf.dim<#V>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#S = #rf.dim<"scalar">
func.func @static_derivation_is_not_dynamic(%f: !rf.dim<#F>) {
  // expected-error @below {{should give "scalar" the static size 2}}
  %0 = rf.derive_dim floordiv %f, 2 : !rf.dim<#F> -> !rf.dim<#S>
  return
}

// -----

#B = #rf.dim<"batch">
#V = #rf.dim<"class", 3>
func.func @dynamic_derivation_is_not_static(%b: !rf.dim<#B>) {
  // expected-error @below {{has a dynamic operand, so "class" cannot be static}}
  %0 = rf.derive_dim mul %b, 0 : !rf.dim<#B> -> !rf.dim<#V>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @static_derivation_does_not_overflow(%f: !rf.dim<#F>) {
  // expected-error @below {{overflows in the size of "class"}}
  %0 = rf.derive_dim mul %f, 9223372036854775807 : !rf.dim<#F> -> !rf.dim<#V>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#D = #rf.dim<"derived", per [#B]>
func.func @divisor_is_not_zero(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{divides by 0 to get "derived"}}
  %0 = rf.derive_dim ceildiv %t, 0 : !rf.dim<#T> -> !rf.dim<#D>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#D = #rf.dim<"derived", per [#B]>
func.func @representative_is_an_operand(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{has no operand "batch" to represent it}}
  %0 = rf.derive_dim add %t, 1 from #B : !rf.dim<#T> -> !rf.dim<#D>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @bound_dim_is_dynamic(%n: !rf.tensor<[], i64>) {
  // expected-error @below {{cannot bind the static dim "feature"}}
  %0 = rf.bind_dim %n : !rf.tensor<[], i64> -> !rf.dim<#F>
  return
}

// -----

#B = #rf.dim<"batch">
#S = #rf.dim<"scalar">
func.func @bound_lengths_are_over_the_per_dims(%j: !rf.tensor<[#B], i32>, %b: !rf.dim<#B>) {
  // expected-error @below {{has lengths over ["batch"], but "scalar" varies over []}}
  %0 = rf.bind_dim %j : !rf.tensor<[#B], i32> -> !rf.dim<#S>
  return
}

// -----

#S = #rf.dim<"scalar">
func.func @bound_lengths_are_integers(%s: !rf.tensor<[], f32>) {
  // expected-error @below {{needs integers as its lengths, not 'f32'}}
  %0 = rf.bind_dim %s : !rf.tensor<[], f32> -> !rf.dim<#S>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
func.func @size_is_over_the_per_dims(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{should give the dims ["batch"], but its result has []}}
  %0 = rf.dim_size %t : !rf.dim<#T> -> !rf.tensor<[], i32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
func.func @size_is_an_integer(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{needs integers as its result, not 'i1'}}
  %0 = rf.dim_size %t : !rf.dim<#T> -> !rf.tensor<[#B], i1>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
func.func @extent_has_no_dims(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{should give the dims [], but its result has ["batch"]}}
  %0 = rf.dim_extent %t : !rf.dim<#T> -> !rf.tensor<[#B], i32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
func.func @extent_is_an_integer(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{needs integers as its result, not 'f32'}}
  %0 = rf.dim_extent %t : !rf.dim<#T> -> !rf.tensor<[], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
func.func @count_is_i64(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{should give 'i64', but its result is 'i32'}}
  %0 = rf.num_elements [#T](%t) : !rf.tensor<[#B], i32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
func.func @count_varies_over_unlisted_per_dims(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{should give the dims ["batch"], but its result has []}}
  %0 = rf.num_elements [#T](%t) : !rf.tensor<[], i64>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
func.func @unmasked_count_has_no_dims(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{should give the dims [], but its result has ["batch"]}}
  %0 = rf.num_elements [#T](%t) unmasked : !rf.tensor<[#B], i64>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
func.func @shape_comes_with_its_values(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{expected the values of the dynamic dims ["batch", "time"], but got 1 values}}
  %0 = rf.num_elements [#B, #T](%t) : !rf.tensor<[], i64>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @shape_lists_a_dim_once() {
  // expected-error @below {{lists "feature" twice}}
  %0 = rf.num_elements [#F, #F] : !rf.tensor<[], i64>
  return
}

// -----

func.func @shape_holds_dims() {
  // expected-error @below {{expected a list of dims}}
  %0 = rf.num_elements [4] : !rf.tensor<[], i64>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
func.func @fraction_is_f32(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{should give 'f32', but its result is 'f64'}}
  %0 = rf.masked_fraction [#T](%t) : !rf.tensor<[#B], f64>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
func.func @fraction_varies_over_unlisted_per_dims(%b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{should give the dims [], but its result has ["batch"]}}
  %0 = rf.masked_fraction [#B, #T](%b, %t) : !rf.tensor<[#B], f32>
  return
}
