// RUN: rf-opt %s --split-input-file --verify-diagnostics

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 3>
#H = #rf.dim<"hidden", 2>
#G = #rf.dim<"gates", 8>
func.func @lstm_has_one_type(%a: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.tensor<[#B, #H], f64>, %c: !rf.tensor<[#B, #H], f32>, %d: !rf.tensor<[#G, #F], f32>, %e: !rf.tensor<[#G, #H], f32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>) {
  // expected-error @below {{needs floats of one type, not float32 and float64}}
  %0:3 = rf.lstm %a, %b, %c, %d, %e along [#T] channels [#F, #H] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #H], f64>, !rf.tensor<[#B, #H], f32>, !rf.tensor<[#G, #F], f32>, !rf.tensor<[#G, #H], f32> -> !rf.tensor<[#B, #T, #H], f32>, !rf.tensor<[#B, #H], f32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 3>
#H = #rf.dim<"hidden", 2>
#G = #rf.dim<"gates", 8>
func.func @lstm_goes_along_one_dim(%a: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.tensor<[#H], f32>, %c: !rf.tensor<[#H], f32>, %d: !rf.tensor<[#G, #F], f32>, %e: !rf.tensor<[#G, #H], f32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>) {
  // expected-error @below {{goes along at most one dim}}
  %0:3 = rf.lstm %a, %b, %c, %d, %e along [#B, #T] channels [#F, #H] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#H], f32>, !rf.tensor<[#H], f32>, !rf.tensor<[#G, #F], f32>, !rf.tensor<[#G, #H], f32> -> !rf.tensor<[#B, #T, #H], f32>, !rf.tensor<[#H], f32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 3>
#H = #rf.dim<"hidden", 2>
#G = #rf.dim<"gates", 8>
func.func @lstm_has_four_gates(%a: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.tensor<[#B, #H], f32>, %c: !rf.tensor<[#B, #H], f32>, %d: !rf.tensor<[#G, #F], f32>, %e: !rf.tensor<[#F, #H], f32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>) {
  // expected-error @below {{needs a rec_weight over "hidden" and a dim of size 8}}
  %0:3 = rf.lstm %a, %b, %c, %d, %e along [#T] channels [#F, #H] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #H], f32>, !rf.tensor<[#B, #H], f32>, !rf.tensor<[#G, #F], f32>, !rf.tensor<[#F, #H], f32> -> !rf.tensor<[#B, #T, #H], f32>, !rf.tensor<[#B, #H], f32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 3>
#H = #rf.dim<"hidden", 2>
#G = #rf.dim<"gates", 8>
func.func @lstm_weighs_its_input(%a: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.tensor<[#B, #H], f32>, %c: !rf.tensor<[#B, #H], f32>, %d: !rf.tensor<[#G, #H], f32>, %e: !rf.tensor<[#G, #H], f32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>) {
  // expected-error @below {{needs an ff_weight over ["gates", "feature"]}}
  %0:3 = rf.lstm %a, %b, %c, %d, %e along [#T] channels [#F, #H] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #H], f32>, !rf.tensor<[#B, #H], f32>, !rf.tensor<[#G, #H], f32>, !rf.tensor<[#G, #H], f32> -> !rf.tensor<[#B, #T, #H], f32>, !rf.tensor<[#B, #H], f32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 3>
#H = #rf.dim<"hidden", 2>
#G = #rf.dim<"gates", 8>
func.func @lstm_has_a_bias_per_gate(%a: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.tensor<[#B, #H], f32>, %c: !rf.tensor<[#B, #H], f32>, %d: !rf.tensor<[#G, #F], f32>, %e: !rf.tensor<[#G, #H], f32>, %f: !rf.tensor<[#H], f32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>) {
  // expected-error @below {{needs a bias over ["gates"]}}
  %0:3 = rf.lstm %a, %b, %c, %d, %e, %f along [#T] channels [#F, #H] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #H], f32>, !rf.tensor<[#B, #H], f32>, !rf.tensor<[#G, #F], f32>, !rf.tensor<[#G, #H], f32>, !rf.tensor<[#H], f32> -> !rf.tensor<[#B, #T, #H], f32>, !rf.tensor<[#B, #H], f32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 3>
#H = #rf.dim<"hidden", 2>
#G = #rf.dim<"gates", 8>
func.func @lstm_state_has_the_hidden_dim(%a: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.tensor<[#B], f32>, %c: !rf.tensor<[#B, #H], f32>, %d: !rf.tensor<[#G, #F], f32>, %e: !rf.tensor<[#G, #H], f32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>) {
  // expected-error @below {{cannot keep a state along "hidden"}}
  %0:3 = rf.lstm %a, %b, %c, %d, %e along [#T] channels [#F, #H] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B], f32>, !rf.tensor<[#B, #H], f32>, !rf.tensor<[#G, #F], f32>, !rf.tensor<[#G, #H], f32> -> !rf.tensor<[#B, #T, #H], f32>, !rf.tensor<[#B, #H], f32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 3>
#H = #rf.dim<"hidden", 2>
#G = #rf.dim<"gates", 8>
func.func @lstm_state_has_no_time(%a: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.tensor<[#B, #T, #H], f32>, %c: !rf.tensor<[#B, #H], f32>, %d: !rf.tensor<[#G, #F], f32>, %e: !rf.tensor<[#G, #H], f32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>) {
  // expected-error @below {{goes through "time", so the batch dims}}
  %0:3 = rf.lstm %a, %b, %c, %d, %e along [#T] channels [#F, #H] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #H], f32>, !rf.tensor<[#B, #H], f32>, !rf.tensor<[#G, #F], f32>, !rf.tensor<[#G, #H], f32> -> !rf.tensor<[#B, #T, #H], f32>, !rf.tensor<[#B, #H], f32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#N = #rf.dim<"nested", per [#B, #T]>
#F = #rf.dim<"feature", 3>
#H = #rf.dim<"hidden", 2>
#G = #rf.dim<"gates", 8>
func.func @lstm_batch_is_the_same_at_each_time(%a: !rf.tensor<[#B, #T, #N, #F], f32>, %b: !rf.tensor<[#B, #H], f32>, %c: !rf.tensor<[#B, #H], f32>, %d: !rf.tensor<[#G, #F], f32>, %e: !rf.tensor<[#G, #H], f32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>, %N: !rf.dim<#N>) {
  // expected-error @below {{can neither include it nor vary over it}}
  %0:3 = rf.lstm %a, %b, %c, %d, %e along [#T] channels [#F, #H] : !rf.tensor<[#B, #T, #N, #F], f32>, !rf.tensor<[#B, #H], f32>, !rf.tensor<[#B, #H], f32>, !rf.tensor<[#G, #F], f32>, !rf.tensor<[#G, #H], f32> -> !rf.tensor<[#B, #T, #H], f32>, !rf.tensor<[#B, #H], f32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"targets", per [#B]>
#F = #rf.dim<"feature", 3>
func.func @ctc_targets_are_integers(%a: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.tensor<[#B, #S], f32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>, %S: !rf.dim<#S>) {
  // expected-error @below {{needs integers as its targets}}
  %0 = rf.ctc_loss %a, %b along [#T, #S] classes [#F] blank 0 : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #S], f32> -> !rf.tensor<[#B], f32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"targets", per [#B]>
#F = #rf.dim<"feature", 3>
func.func @ctc_blank_is_a_class(%a: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.tensor<[#B, #S], i32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>, %S: !rf.dim<#S>) {
  // expected-error @below {{has the blank 3, but "feature" has 3 positions}}
  %0 = rf.ctc_loss %a, %b along [#T, #S] classes [#F] blank 3 : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #S], i32> -> !rf.tensor<[#B], f32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"targets", per [#B]>
func.func @ctc_classes_are_static(%a: !rf.tensor<[#B, #T, #S], f32>, %b: !rf.tensor<[#B, #S], i32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>, %S: !rf.dim<#S>) {
  // expected-error @below {{needs static classes}}
  %0 = rf.ctc_loss %a, %b along [#T, #S] classes [#S] blank 0 : !rf.tensor<[#B, #T, #S], f32>, !rf.tensor<[#B, #S], i32> -> !rf.tensor<[#B], f32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"targets", per [#B]>
#F = #rf.dim<"feature", 3>
func.func @ctc_targets_have_their_dim(%a: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.tensor<[#B, #T], i32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>, %S: !rf.dim<#S>) {
  // expected-error @below {{cannot read targets along "targets"}}
  %0 = rf.ctc_best_path %a, %b along [#T, #S] classes [#F] blank 0 : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T], i32> -> !rf.tensor<[#B, #T], i32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#N = #rf.dim<"nested", per [#B, #T]>
#F = #rf.dim<"feature", 3>
func.func @ctc_targets_do_not_vary_over_time(%a: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.tensor<[#B, #N], i32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>, %N: !rf.dim<#N>) {
  // expected-error @below {{the lengths of neither can vary over the other}}
  %0 = rf.ctc_best_path %a, %b along [#T, #N] classes [#F] blank 0 : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #N], i32> -> !rf.tensor<[#B, #T], i32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"targets", per [#B]>
func.func @edit_distance_compares_integers(%a: !rf.tensor<[#B, #T], f32>, %b: !rf.tensor<[#B, #S], i32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>, %S: !rf.dim<#S>) {
  // expected-error @below {{needs integers as its sequences}}
  %0 = rf.edit_distance %a, %b along [#T, #S] : !rf.tensor<[#B, #T], f32>, !rf.tensor<[#B, #S], i32> -> !rf.tensor<[#B], i32>
  return
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"targets", per [#B]>
func.func @edit_distance_has_a_dim_per_operand(%a: !rf.tensor<[#B, #T], i32>, %b: !rf.tensor<[#B, #S], i32>, %B: !rf.dim<#B>, %T: !rf.dim<#T>, %S: !rf.dim<#S>) {
  // expected-error @below {{cannot compare along "time"}}
  %0 = rf.edit_distance %a, %b along [#T, #T] : !rf.tensor<[#B, #T], i32>, !rf.tensor<[#B, #S], i32> -> !rf.tensor<[#B], i32>
  return
}
