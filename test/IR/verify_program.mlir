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

// expected-error @below {{unexpected attribute "rf.key"; expected a string rf.name, or the unit rf.weight or rf.complex}}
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

!X = !rf.tensor<[], f32>
// expected-error @below {{result 0 updates the weight 'x', but no weight has that name}}
func.func @update_names_a_weight(%x: !X {rf.name = "x"}) -> (!X {rf.name = "x", rf.weight}) {
  return %x : !X
}

// -----

!X = !rf.tensor<[], f32>
// expected-error @below {{result 0 updates a weight, so it needs that weight's rf.name}}
func.func @update_has_a_name(%w: !X {rf.name = "output", rf.weight}) -> (!X {rf.weight}) {
  return %w : !X
}

// -----

!X = !rf.tensor<[], f32>
!Y = !rf.tensor<[], f64>
// expected-error @below {{the weight 'w' is '!rf.tensor<[], f32>', but its update is '!rf.tensor<[], f64>'}}
func.func @update_keeps_the_type(%w: !X {rf.name = "w", rf.weight}, %y: !Y)
    -> (!Y {rf.name = "w", rf.weight}) {
  return %y : !Y
}

// -----

!X = !rf.tensor<[], f32>
// expected-error @below {{two results update the weight 'w'}}
func.func @one_update_per_weight(%w: !X {rf.name = "w", rf.weight})
    -> (!X {rf.name = "w", rf.weight}, !X {rf.name = "w", rf.weight}) {
  return %w, %w : !X, !X
}

// -----

func.func private @declaration_is_left_alone(!rf.tensor<[], f32>)

// -----

#F = #rf.dim<"feature", 3>
// expected-error @below {{'z' is complex, so it needs f32 or f64 and a last dim of size 2}}
func.func @complex_numbers_have_two_parts(%z: !rf.tensor<[#F], f32> {rf.name = "z", rf.complex}) {
  %0 = rf.constant 1.0 : f32
  return
}
