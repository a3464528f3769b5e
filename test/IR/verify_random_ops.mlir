// RUN: rf-opt %s --split-input-file --verify-diagnostics

#F = #rf.dim<"feature", 6>
func.func @normal_gives_floats(%p: !rf.tensor<[], i64>, %k: !rf.tensor<[], i64>) {
  // expected-error @below {{cannot draw int32 from a normal distribution}}
  %0 = rf.random normal(%p, %p) key %k over [#F] : !rf.tensor<[], i64>, !rf.tensor<[], i64>, !rf.tensor<[], i64> -> !rf.tensor<[#F], i32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
func.func @uniform_gives_numbers(%p: !rf.tensor<[], i64>, %k: !rf.tensor<[], i64>) {
  // expected-error @below {{cannot draw bool from a uniform distribution}}
  %0 = rf.random uniform(%p, %p) key %k over [#F] : !rf.tensor<[], i64>, !rf.tensor<[], i64>, !rf.tensor<[], i64> -> !rf.tensor<[#F], i1>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
func.func @result_has_the_shape(%p: !rf.tensor<[], f32>, %k: !rf.tensor<[], i64>) {
  // expected-error @below {{should give the dims ["feature"], but its result has ["heads"]}}
  %0 = rf.random uniform(%p, %p) key %k over [#F] : !rf.tensor<[], f32>, !rf.tensor<[], f32>, !rf.tensor<[], i64> -> !rf.tensor<[#H], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
func.func @integers_have_i64_limits(%p: !rf.tensor<[], i32>, %k: !rf.tensor<[], i64>) {
  // expected-error @below {{needs a parameter of int64, not int32}}
  %0 = rf.random uniform(%p, %p) key %k over [#F] : !rf.tensor<[], i32>, !rf.tensor<[], i32>, !rf.tensor<[], i64> -> !rf.tensor<[#F], i32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
func.func @key_is_i64(%p: !rf.tensor<[], f32>, %k: !rf.tensor<[], i32>) {
  // expected-error @below {{needs a key of int64, not int32}}
  %0 = rf.random uniform(%p, %p) key %k over [#F] : !rf.tensor<[], f32>, !rf.tensor<[], f32>, !rf.tensor<[], i32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
func.func @operands_have_no_other_dims(%p: !rf.tensor<[#H], f32>, %k: !rf.tensor<[], i64>) {
  // expected-error @below {{has a parameter over ["heads"], which the result lacks}}
  %0 = rf.random normal(%p, %p) key %k over [#F] : !rf.tensor<[#H], f32>, !rf.tensor<[#H], f32>, !rf.tensor<[], i64> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
func.func @only_normal_is_truncated(%p: !rf.tensor<[], f32>, %k: !rf.tensor<[], i64>) {
  // expected-error @below {{takes 'within' only for a normal distribution}}
  %0 = rf.random uniform(%p, %p) within [0.0, 1.0] key %k over [#F] : !rf.tensor<[], f32>, !rf.tensor<[], f32>, !rf.tensor<[], i64> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
func.func @limits_ascend(%p: !rf.tensor<[], f32>, %k: !rf.tensor<[], i64>) {
  // expected-error @below {{as two ascending numbers}}
  %0 = rf.random normal(%p, %p) within [1.0, 1.0] key %k over [#F] : !rf.tensor<[], f32>, !rf.tensor<[], f32>, !rf.tensor<[], i64> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
func.func @hash_takes_i64(%i: !rf.tensor<[#F], i32>) {
  // expected-error @below {{hash needs int64, not int32}}
  %0 = rf.combine hash %i, %i : !rf.tensor<[#F], i32>, !rf.tensor<[#F], i32> -> !rf.tensor<[#F], i32>
  return
}
