// RUN: rf-opt %s --split-input-file --verify-diagnostics

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @matmul_has_one_type(%x: !rf.tensor<[#H, #F], f32>, %y: !rf.tensor<[#F, #V], f64>) {
  // expected-error @below {{needs numbers of one type, not float32 and float64}}
  %0 = rf.matmul %x, %y over [#F] : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#F, #V], f64> -> !rf.tensor<[#H, #V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @both_operands_have_the_summed_dims(%x: !rf.tensor<[#H, #F], f32>, %y: !rf.tensor<[#F, #V], f32>) {
  // expected-error @below {{cannot sum over "heads": the source has dims ["feature", "class"]}}
  %0 = rf.matmul %x, %y over [#H] : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#F, #V], f32> -> !rf.tensor<[#F, #V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @summed_dims_are_distinct(%x: !rf.tensor<[#H, #F], f32>, %y: !rf.tensor<[#F, #V], f32>) {
  // expected-error @below {{lists "feature" twice}}
  %0 = rf.matmul %x, %y over [#F, #F] : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#F, #V], f32> -> !rf.tensor<[#H, #V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @result_has_the_other_dims(%x: !rf.tensor<[#H, #F], f32>, %y: !rf.tensor<[#F, #V], f32>) {
  // expected-error @below {{should give the dims ["heads", "class"], but its result has ["heads"]}}
  %0 = rf.matmul %x, %y over [#F] : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#F, #V], f32> -> !rf.tensor<[#H], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @attention_takes_floats(%x: !rf.tensor<[#H, #F], i32>, %y: !rf.tensor<[#F, #V], i32>) {
  // expected-error @below {{needs floats, not int32}}
  %0 = rf.attention %x, %y over [#F] : !rf.tensor<[#H, #F], i32>, !rf.tensor<[#F, #V], i32> -> !rf.tensor<[#H, #V], i32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
func.func @attention_has_one_dim_of_keys(%x: !rf.tensor<[#H, #F], f32>, %y: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{attends over one dim, not ["heads", "feature"]}}
  %0 = rf.attention %x, %y over [#H, #F] : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#H, #F], f32> -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @values_have_the_keys(%x: !rf.tensor<[#H, #F], f32>, %y: !rf.tensor<[#F, #V], f32>) {
  // expected-error @below {{cannot sum over "heads"}}
  %0 = rf.attention %x, %y over [#H] : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#F, #V], f32> -> !rf.tensor<[#F, #V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#V = #rf.dim<"class", 4>
func.func @factors_fit_the_scores(%x: !rf.tensor<[#F], f32>, %y: !rf.tensor<[#F, #V], f32>) {
  // expected-error @below {{needs factors with the element type of the scores, and only dims of them}}
  %0 = rf.attention %x, %y, %y over [#F] : !rf.tensor<[#F], f32>, !rf.tensor<[#F, #V], f32>, !rf.tensor<[#F, #V], f32> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
func.func @cumsum_takes_numbers(%x: !rf.tensor<[#F], i1>) {
  // expected-error @below {{needs numbers, not bool}}
  %0 = rf.cumsum %x over [#F] : !rf.tensor<[#F], i1>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
func.func @cumsum_runs_over_one_dim(%x: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{sums over one dim, not ["heads", "feature"]}}
  %0 = rf.cumsum %x over [#H, #F] : !rf.tensor<[#H, #F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
func.func @cumsum_runs_over_a_dim_of_the_source(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{cannot sum over "heads": the source has dims ["feature"]}}
  %0 = rf.cumsum %x over [#H] : !rf.tensor<[#F], f32>
  return
}

// -----
#F = #rf.dim<"feature", 3>
func.func @only_unsigned_times_signed_bytes_widen(%x: !rf.tensor<[#F], i8>) {
  // expected-error @below {{should give 'i8', but its result is 'i32'}}
  %0 = rf.matmul %x, %x over [#F] : !rf.tensor<[#F], i8>, !rf.tensor<[#F], i8> -> !rf.tensor<[], i32>
  return
}

// -----
#F = #rf.dim<"feature", 3>
func.func @only_f32_scores_take_bf16_values(%x: !rf.tensor<[#F], f64>, %y: !rf.tensor<[#F], bf16>) {
  // expected-error @below {{needs numbers of one type, not float64 and bfloat16}}
  %0 = rf.attention %x, %y over [#F] : !rf.tensor<[#F], f64>, !rf.tensor<[#F], bf16> -> !rf.tensor<[], f64>
  return
}

// -----
// expected-error @below {{rf.precision must be on the module, and one of the strings f32, tf32, bf16, int8}}
module attributes {rf.precision = "int4"} {}
