// RUN: rf-opt %s --split-input-file --verify-diagnostics

#F = #rf.dim<"feature", 4>
func.func @constant_has_the_results_type() {
  // expected-error @below {{should give 'i32', but its result is 'f32'}}
  %0 = rf.constant dense<1> : tensor<4xi32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @constant_has_the_results_rank() {
  // expected-error @below {{has a value of rank 0 for the dims ["feature"]}}
  %0 = rf.constant 1 : i32 -> !rf.tensor<[#F], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @constant_has_the_results_sizes() {
  // expected-error @below {{has 2 values along "feature", which is not a static dim of that size}}
  %0 = rf.constant dense<[1, 2]> : tensor<2xi32> -> !rf.tensor<[#F], i32>
  return
}

// -----

func.func @constant_is_a_number() {
  // expected-error @below {{needs a number or dense elements}}
  %0 = rf.constant "one" : i32
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @iota_has_one_dim() {
  // expected-error @below {{counts along one dim, but its result has ["feature", "class"]}}
  %0 = rf.iota : !rf.tensor<[#F, #V], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @iota_holds_numbers() {
  // expected-error @below {{cannot count in i1}}
  %0 = rf.iota : !rf.tensor<[#F], i1>
  return
}

// -----

#B = #rf.dim<"batch">
func.func @iota_takes_the_value_of_a_dynamic_dim() {
  // expected-error @below {{expected the values of the dynamic dims ["batch"], but got 0 values}}
  %0 = rf.iota : !rf.tensor<[#B], i32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
func.func @iota_takes_the_value_of_its_own_dim(%b: !rf.dim<#B>) {
  // expected-error @below {{needs the values of ["time"], but has those of ["batch"]}}
  %0 = "rf.iota"(%b) : (!rf.dim<#B>) -> !rf.tensor<[#T], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @combine_has_a_known_kind(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{unknown kind 'plus'; the known ones are add, sub, mul, truediv, floordiv, mod, pow, maximum, minimum, logical_and, logical_or, squared_difference, logaddexp, hash}}
  %0 = rf.combine plus %x, %x : !rf.tensor<[#F], f32>, !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @combine_has_the_dims_of_both_operands(%x: !rf.tensor<[#F], f32>, %v: !rf.tensor<[#V], f32>) {
  // expected-error @below {{should give the dims ["feature", "class"], but its result has ["feature"]}}
  %0 = rf.combine add %x, %v : !rf.tensor<[#F], f32>, !rf.tensor<[#V], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @combine_promotes_integers_to_floats(%i: !rf.tensor<[#F], i32>, %h: !rf.tensor<[#F], f16>) {
  // expected-error @below {{should give 'f16', but its result is 'f32'}}
  %0 = rf.combine add %i, %h : !rf.tensor<[#F], i32>, !rf.tensor<[#F], f16> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @scalar_does_not_widen_its_own_class(%i: !rf.tensor<[#F], i32>, %n: !rf.tensor<[], i64>) {
  // expected-error @below {{should give 'i32', but its result is 'i64'}}
  %0 = rf.combine add %i, %n : !rf.tensor<[#F], i32>, !rf.tensor<[], i64> -> !rf.tensor<[#F], i64>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @integer_division_gives_f32(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{should give 'f32', but its result is 'i32'}}
  %0 = rf.combine truediv %i, %i : !rf.tensor<[#F], i32>, !rf.tensor<[#F], i32> -> !rf.tensor<[#F], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @logaddexp_takes_floats(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{logaddexp needs floats, not int32}}
  %0 = rf.combine logaddexp %i, %i : !rf.tensor<[#F], i32>, !rf.tensor<[#F], i32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @sub_takes_numbers(%c: !rf.tensor<[#F], i1>) {
  // expected-error @below {{sub needs numbers, not bool}}
  %0 = rf.combine sub %c, %c : !rf.tensor<[#F], i1>, !rf.tensor<[#F], i1> -> !rf.tensor<[#F], i1>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @compare_has_a_kind_of_its_own(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{unknown kind 'add'; the known ones are equal, not_equal, less, less_equal, greater, greater_equal}}
  %0 = "rf.compare"(%x, %x) <{kind = 0 : i32}> : (!rf.tensor<[#F], f32>, !rf.tensor<[#F], f32>) -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @compare_gives_bool(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{should give 'i1', but its result is 'f32'}}
  %0 = rf.compare less %x, %x : !rf.tensor<[#F], f32>, !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @compare_has_the_dims_of_both_operands(%x: !rf.tensor<[#F], f32>, %v: !rf.tensor<[#V], f32>) {
  // expected-error @below {{should give the dims ["feature", "class"], but its result has ["class"]}}
  %0 = rf.compare less %x, %v : !rf.tensor<[#F], f32>, !rf.tensor<[#V], f32> -> !rf.tensor<[#V], i1>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @activation_has_a_known_kind(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{unknown kind 'softplus'; the known ones are exp, expm1}}
  %0 = rf.activation softplus %x : !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @activation_keeps_the_dims(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{should give the dims ["feature"], but its result has []}}
  %0 = rf.activation exp %x : !rf.tensor<[#F], f32> -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @where_has_a_bool_condition(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{where needs a bool condition, not int32}}
  %0 = rf.where %i, %x, %x : !rf.tensor<[#F], i32>, !rf.tensor<[#F], f32>, !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @where_does_not_promote(%x: !rf.tensor<[#F], f32>, %i: !rf.tensor<[#F], i32>, %c: !rf.tensor<[#F], i1>) {
  // expected-error @below {{should give 'i32', but its result is 'f32'}}
  %0 = rf.where %c, %i, %x : !rf.tensor<[#F], i1>, !rf.tensor<[#F], i32>, !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @where_has_the_dims_of_all_operands(%v: !rf.tensor<[#V], f32>, %s: !rf.tensor<[], f32>, %c: !rf.tensor<[#F], i1>) {
  // expected-error @below {{should give the dims ["feature", "class"], but its result has ["class"]}}
  %0 = rf.where %c, %v, %s : !rf.tensor<[#F], i1>, !rf.tensor<[#V], f32>, !rf.tensor<[], f32> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @clip_promotes(%i: !rf.tensor<[#F], i32>, %s: !rf.tensor<[], f32>) {
  // expected-error @below {{should give 'f32', but its result is 'i32'}}
  %0 = rf.clip %i, %s, %s : !rf.tensor<[#F], i32>, !rf.tensor<[], f32>, !rf.tensor<[], f32> -> !rf.tensor<[#F], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @clip_has_the_dims_of_all_operands(%x: !rf.tensor<[#F], f32>, %v: !rf.tensor<[#V], f32>, %s: !rf.tensor<[], f32>) {
  // expected-error @below {{should give the dims ["feature", "class"], but its result has ["feature"]}}
  %0 = rf.clip %x, %s, %v : !rf.tensor<[#F], f32>, !rf.tensor<[], f32>, !rf.tensor<[#V], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @cast_keeps_the_dims(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{should give the dims ["feature"], but its result has ["class"]}}
  %0 = rf.cast %x : !rf.tensor<[#F], f32> -> !rf.tensor<[#V], i32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @expanded_dim_is_new(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{cannot add "feature": the source has dims ["feature"]}}
  %0 = rf.expand_dims %x by [#F] : !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @expansion_has_the_old_and_new_dims(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{should give the dims ["feature", "class"], but its result has ["class"]}}
  %0 = rf.expand_dims %x by [#V] : !rf.tensor<[#F], f32> -> !rf.tensor<[#V], f32>
  return
}

// -----

#V = #rf.dim<"class", 3>
func.func @expansion_keeps_the_element_type(%s: !rf.tensor<[], f32>) {
  // expected-error @below {{should give 'f32', but its result is 'f64'}}
  %0 = rf.expand_dims %s by [#V] : !rf.tensor<[], f32> -> !rf.tensor<[#V], f64>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @transpose_keeps_the_dims(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{should give the dims ["feature"], but its result has ["class"]}}
  %0 = rf.transpose %x : !rf.tensor<[#F], f32> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @transpose_keeps_the_element_type(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{should give 'f32', but its result is 'f16'}}
  %0 = rf.transpose %x : !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f16>
  return
}
