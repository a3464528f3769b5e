// The rules for whole functions. For one without rf ops, the first pass checks them.
// RUN: rf-opt %s --split-input-file --verify-diagnostics --rf-decompose

#S = #rf.dim<"scalar">
// expected-note @below {{it is first bound here}}
func.func @dim_is_bound_once(%n: !rf.tensor<[], i32>, %s: !rf.dim<#S>) {
  // expected-error @below {{dim "scalar" is bound twice}}
  %0 = rf.bind_dim %n : !rf.tensor<[], i32> -> !rf.dim<#S>
  return
}

// -----

// expected-error @below {{argument 0 has the dim "batch", but no argument binds it}}
func.func @axis_of_an_argument_is_bound(%x: !rf.tensor<[#rf.dim<"batch">], f32>) {
  return
}

// -----

// expected-error @below {{argument 0 has the dim "batch", but no argument binds it}}
func.func @per_dim_of_an_argument_is_bound(%t: !rf.dim<#rf.dim<"time", per [#rf.dim<"batch">]>>) {
  return
}

// -----

// expected-error @below {{an rf program takes rf tensors and dims, and returns rf tensors}}
func.func @arguments_are_rf_values(%x: !rf.tensor<[], f32>, %n: i32) {
  return
}

// -----

// expected-error @below {{an rf program must have exactly one block}}
func.func @one_block(%x: !rf.tensor<[], f32>) {
  return
^unreachable:
  return
}

// -----

func.func @only_rf_ops(%x: !rf.tensor<[], f32>) {
  // expected-error @below {{'func.call' op cannot be part of an rf program}}
  call @only_rf_ops(%x) : (!rf.tensor<[], f32>) -> ()
  return
}

// -----

// expected-error @below {{must be in a func.func}}
%outside_a_function = rf.constant 1 : i32

// -----

// expected-error @below {{two inputs are called 'arg1'}}
func.func @input_names_differ(%x: !rf.tensor<[], f32> {rf.name = "arg1"}, %y: !rf.tensor<[], f32>) {
  return
}

// -----

!X = !rf.tensor<[], f32>
// expected-error @below {{two outputs are called 'y'}}
func.func @output_names_differ(%x: !X) -> (!X {rf.name = "y"}, !X {rf.name = "y"}) {
  return %x, %x : !X, !X
}

// -----

// expected-error @below {{unexpected attribute "rf.key"; expected a string rf.name or, on an argument, rf.weight}}
func.func @attribute_is_known(%x: !rf.tensor<[], f32> {rf.key = "x"}) {
  return
}

// -----

#B = #rf.dim<"batch">
// expected-error @below {{the weight 'w' must be a tensor over static dims}}
func.func @weight_is_static(%w: !rf.tensor<[#B], f32> {rf.name = "w", rf.weight}, %b: !rf.dim<#B>) {
  return
}

// -----

func.func private @declaration_is_left_alone(!rf.tensor<[], f32>)
