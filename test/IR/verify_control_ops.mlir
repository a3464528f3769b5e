// RUN: rf-opt %s --split-input-file --verify-diagnostics

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @condition_is_one_bool(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{needs an i1 without dims as its condition}}
  rf.while %v : !V {
    rf.yield %c : !C
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @next_condition_is_one_bool(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{needs an i1 without dims as its condition}}
  rf.while %c : !C {
    rf.yield %v : !V
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @body_yields_a_condition(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{must yield the next condition}}
  rf.while %c : !C {
    rf.yield
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @values_correspond(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{carries 1 values, but has 0 yielded values}}
  %y = rf.while %c, %v : !C, !V -> !V {
  ^bb0(%a: !V):
    rf.yield %c : !C
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @tensor_stays_a_tensor(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{yielded value 0 should be a tensor}}
  %y = rf.while %c, %v : !C, !V -> !V {
  ^bb0(%a: !V):
    rf.yield %c, %b : !C, !rf.dim<#B>
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @tensor_keeps_its_dims(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{yielded value 0 should have the dims ["batch"], but has []}}
  %y = rf.while %c, %v : !C, !V -> !V {
  ^bb0(%a: !V):
    rf.yield %c, %c : !C, !C
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @tensor_keeps_its_element_type(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{result 0 should be 'i32', but is 'f32'}}
  %y = rf.while %c, %v : !C, !V -> !rf.tensor<[#B], f32> {
  ^bb0(%a: !V):
    rf.yield %c, %a : !C, !V
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 4>
#R = #rf.dim<"steps">
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @carried_dim_is_dynamic(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{cannot carry the static dim "feature"}}
  %r = rf.while %c, %b : !C, !rf.dim<#B> -> !rf.dim<#R> {
  ^bb0(%h: !rf.dim<#F>):
    rf.yield %c, %b : !C, !rf.dim<#B>
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#H = #rf.dim<"history">
#R = #rf.dim<"steps">
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @lengths_vary_over_no_more_dims(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{yielded value 0, "time", varies over ["batch"], unlike the carried "history"}}
  %r = rf.while %c, %b : !C, !rf.dim<#B> -> !rf.dim<#R> {
  ^bb0(%h: !rf.dim<#H>):
    rf.yield %c, %t : !C, !rf.dim<#T>
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#R = #rf.dim<"steps">
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @result_varies_as_the_argument(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{needs "steps" to vary over the same dims as "prefix"}}
  %r = rf.while %c, %t : !C, !rf.dim<#T> -> !rf.dim<#R> {
  ^bb0(%h: !rf.dim<#rf.dim<"prefix", per [#B]>>):
    rf.yield %c, %t : !C, !rf.dim<#T>
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#H = #rf.dim<"history">
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @argument_and_result_are_two_dims(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{dim "history" is bound twice}}
  %r = rf.while %c, %b : !C, !rf.dim<#B> -> !rf.dim<#H> {
  // expected-note @below {{it is first bound here}}
  ^bb0(%h: !rf.dim<#H>):
    rf.yield %c, %h : !C, !rf.dim<#H>
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @branches_yield_the_results(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{yielded value 0 should have the dims ["batch"], but has []}}
  %y = rf.if %c : !C -> !V {
    rf.yield %v : !V
  } else {
    rf.yield %c : !C
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @branch_needs_one_bool(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{needs an i1 without dims as its condition}}
  rf.if %v : !V {
    rf.yield
  } else {
    rf.yield
  }
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @appended_dims_agree(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %x: !rf.tensor<[#B, #T], i32>, %n: !rf.tensor<[], i32>) {
  // expected-error @below {{keeps ["batch"], but its tail has []}}
  %y = rf.append %x, %n along [#T] into [#T](%t) : !rf.tensor<[#B, #T], i32>, !rf.tensor<[], i32> -> !rf.tensor<[#B, #T], i32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @appended_types_agree(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %x: !rf.tensor<[#B, #T], i32>, %u: !rf.tensor<[#B], f32>) {
  // expected-error @below {{should give 'f32', but its result is 'i32'}}
  %y = rf.append %x, %u along [#T] into [#T](%t) : !rf.tensor<[#B, #T], i32>, !rf.tensor<[#B], f32> -> !rf.tensor<[#B, #T], i32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
!C = !rf.tensor<[], i1>
!V = !rf.tensor<[#B], i32>
func.func @no_lengths_vary_over_the_appended_dim(%c: !C, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %x: !rf.tensor<[#B, #T], i32>, %u: !rf.tensor<[#T], i32>) {
  // expected-error @below {{cannot append along "batch", over which other lengths vary}}
  %y = rf.append %x, %u along [#B] into [#B](%b) : !rf.tensor<[#B, #T], i32>, !rf.tensor<[#T], i32> -> !rf.tensor<[#B, #T], i32>
  return
}
