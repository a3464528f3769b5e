// RUN: rf-opt %s --split-input-file --rf-plan-memory --convert-rf-to-linalg --verify-diagnostics
!X = !rf.tensor<[], f32>
func.func @op_outside_kernels(%x: !X) -> !X {
  // expected-error @+1 {{is not in a kernel; a program needs all its ops in kernels}}
  %0 = rf.activation neg %x : !X -> !X
  return %0 : !X
}

// -----
!X = !rf.tensor<[], f32>
func.func @argument_as_result(%x: !X) -> !X {
  // expected-error @+1 {{needs distinct results of kernels}}
  return %x : !X
}

// -----
#F = #rf.dim<"F", 4>
!X = !rf.tensor<[#F], f32>
!Y = !rf.tensor<[], f32>
func.func @surface_op_in_a_kernel(%x: !X) -> !Y {
  %0 = rf.kernel parallel [] {
    // expected-error @+1 {{is not a core op; run --rf-to-core first}}
    %1 = rf.reduce mean %x over [#F] : !X -> !Y
    %2 = rf.keep %1 : !Y -> !Y
    rf.yield %2 : !Y
  } -> !Y
  return %0 : !Y
}

// -----
#F = #rf.dim<"F", 4>
!X = !rf.tensor<[#F], i32>
func.func @task_reads_another(%x: !X) -> !X {
  %0 = rf.kernel parallel [#F] {
    %1 = rf.keep %x : !X -> !X
    %2 = rf.gather %1 at %x along [#F] clip : !X, !X -> !X
    // expected-error @+1 {{gathers along "F" from what other tasks of its kernel store}}
    %3 = rf.keep %2 : !X -> !X
    rf.yield %3 : !X
  } -> !X
  return %0 : !X
}

// -----
#N = #rf.dim<"N">
!X = !rf.tensor<[], i32>
func.func @lengths_that_no_kernel_stores(%x: !X) {
  // expected-error @+1 {{needs i64 lengths that a kernel stores}}
  %n = rf.bind_dim %x : !X -> !rf.dim<#N>
  return
}

// -----
// expected-error @+1 {{names that start with 'rf_' are reserved for the runtime}}
func.func @rf_input(%x: !rf.tensor<[], i32>) {
  return
}

// -----
#F = #rf.dim<"F", 8>
!X = !rf.tensor<[#F], f32>
!Y = !rf.tensor<[], f32>
func.func @dot_product_in_a_kernel(%x: !X) -> !Y {
  %0 = rf.kernel parallel [] {
    // expected-error @+1 {{does not fit the tiles of its kernel}}
    %1 = rf.matmul %x, %x over [#F] : !X, !X -> !Y
    %2 = rf.keep %1 : !Y -> !Y
    rf.yield %2 : !Y
  } -> !Y
  return %0 : !Y
}

// -----
!X = !rf.tensor<[], f32>
func.func @input_at_load(%x: !X) -> !X {
  // expected-error @+1 {{runs at load, but reads more than weights}}
  %0 = rf.kernel at_load parallel [] {
    %1 = rf.keep %x : !X -> !X
    rf.yield %1 : !X
  } -> !X
  return %0 : !X
}

// -----
!X = !rf.tensor<[], f32>
func.func @result_at_load(%x: !X {rf.weight}) -> !X {
  // expected-error @+1 {{runs at load, so only kernels may read its results}}
  %0 = rf.kernel at_load parallel [] {
    %1 = rf.keep %x : !X -> !X
    rf.yield %1 : !X
  } -> !X
  return %0 : !X
}
