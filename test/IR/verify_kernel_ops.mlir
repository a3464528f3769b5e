// RUN: rf-opt %s --split-input-file --verify-diagnostics

#F = #rf.dim<"feature", 4>
func.func @asserted_condition_has_no_dims(%c: !rf.tensor<[#F], i1>) {
  // expected-error @below {{needs an i1 condition and i64 values, all without dims}}
  rf.assert %c, ["no"] : !rf.tensor<[#F], i1>
  return
}

// -----

func.func @asserted_values_are_i64(%s: !rf.tensor<[], f32>, %ok: !rf.tensor<[], i1>) {
  // expected-error @below {{needs an i1 condition and i64 values, all without dims}}
  rf.assert %ok, ["got ", ""](%s) : !rf.tensor<[], i1>, !rf.tensor<[], f32>
  return
}

// -----

func.func @assertion_has_a_string_around_each_value(%n: !rf.tensor<[], i64>, %ok: !rf.tensor<[], i1>) {
  // expected-error @below {{needs at most two values, and one more string than values}}
  rf.assert %ok, ["got "](%n) : !rf.tensor<[], i1>, !rf.tensor<[], i64>
  return
}

// -----

func.func @assertion_has_at_most_two_values(%n: !rf.tensor<[], i64>, %ok: !rf.tensor<[], i1>) {
  // expected-error @below {{needs at most two values, and one more string than values}}
  rf.assert %ok, ["", "", "", ""](%n, %n, %n) : !rf.tensor<[], i1>, !rf.tensor<[], i64>, !rf.tensor<[], i64>, !rf.tensor<[], i64>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @keep_is_in_a_kernel(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{must be in an rf.kernel}}
  %0 = rf.keep %x : !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @keep_keeps_the_element_type(%x: !rf.tensor<[#F], f32>) {
  %0 = rf.kernel parallel [] {
    // expected-error @below {{should give 'f32', but its result is 'f16'}}
    %1 = rf.keep %x : !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f16>
    rf.yield %1 : !rf.tensor<[#F], f16>
  } -> !rf.tensor<[#F], f16>
  return
}

// -----

#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
func.func @stored_value_has_the_parallel_dims(%x: !rf.tensor<[#F], f32>) {
  %0 = rf.kernel parallel [#V] {
    // expected-error @below {{cannot run in parallel over "class": the source has dims ["feature"]}}
    %1 = rf.keep %x : !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
    rf.yield %1 : !rf.tensor<[#F], f32>
  } -> !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @kernel_yields_its_result_types(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{must end in an rf.yield of its result types}}
  %0 = rf.kernel parallel [] {
    %1 = rf.keep %x : !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
    rf.yield %1 : !rf.tensor<[#F], f32>
  } -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @kernel_yields_kept_values(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{must yield distinct results of its own rf.keep ops}}
  %0 = rf.kernel parallel [] {
    rf.yield %x : !rf.tensor<[#F], f32>
  } -> !rf.tensor<[#F], f32>
  return
}

// -----

func.func @kernel_yields_a_value_once(%s: !rf.tensor<[], f32>) {
  // expected-error @below {{must yield distinct results of its own rf.keep ops}}
  %0:2 = rf.kernel parallel [] {
    %1 = rf.keep %s : !rf.tensor<[], f32> -> !rf.tensor<[], f32>
    rf.yield %1, %1 : !rf.tensor<[], f32>, !rf.tensor<[], f32>
  } -> !rf.tensor<[], f32>, !rf.tensor<[], f32>
  return
}

// -----

func.func @kernel_has_a_slot_per_result(%s: !rf.tensor<[], f32>) {
  // expected-error @below {{needs one slot per result}}
  %0 = rf.kernel parallel [] attributes {slots = array<i64: 0, 1>} {
    %1 = rf.keep %s : !rf.tensor<[], f32> -> !rf.tensor<[], f32>
    rf.yield %1 : !rf.tensor<[], f32>
  } -> !rf.tensor<[], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
func.func @kernel_holds_no_surface_op(%x: !rf.tensor<[#F], f32>) {
  %0 = rf.kernel parallel [] {
    // expected-error @below {{cannot be part of a kernel}}
    %1 = rf.softmax %x over [#F] : !rf.tensor<[#F], f32>
    %2 = rf.keep %1 : !rf.tensor<[#F], f32> -> !rf.tensor<[#F], f32>
    rf.yield %2 : !rf.tensor<[#F], f32>
  } -> !rf.tensor<[#F], f32>
  return
}
