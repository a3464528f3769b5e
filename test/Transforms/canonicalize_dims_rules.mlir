// The rules that prove lengths equal, each beside what it must not prove.
// RUN: rf-opt %s --rf-canonicalize-dims | FileCheck %s
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#S = #rf.dim<"S", per [#B]>
#F = #rf.dim<"F", 4, feature>
#P = #rf.dim<"P", per [#B]>
!P = !rf.dim<#P>
#Q = #rf.dim<"Q", per [#B]>
!Q = !rf.dim<#Q>
#R = #rf.dim<"R", per [#B]>
!R = !rf.dim<#R>
#U = #rf.dim<"U", per [#B]>
!U = !rf.dim<#U>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!S = !rf.dim<#S>
!F = !rf.dim<#F>

// CHECK-LABEL: func @neutral_operands_vanish(
//  CHECK-SAME:   -> (!rf.tensor<[#T], i32>, !rf.tensor<[#T], i32>)
func.func @neutral_operands_vanish(%b: !B, %t: !T) -> (!rf.tensor<[#R], i32>, !rf.tensor<[#T], i32>) {
  %p = rf.derive_dim add 0, %t : !T -> !P
  %q = rf.derive_dim mul %p, 1 : !P -> !Q
  %r = rf.derive_dim ceildiv %q, 1 : !Q -> !R
  %0 = rf.iota %r : !rf.tensor<[#R], i32>
  %1 = rf.iota %t : !rf.tensor<[#T], i32>
  return %0, %1 : !rf.tensor<[#R], i32>, !rf.tensor<[#T], i32>
}

// CHECK-LABEL: func @sums_commute(
//  CHECK-SAME:   -> (!rf.tensor<[#P], i32>, !rf.tensor<[#P], i32>)
func.func @sums_commute(%b: !B, %t: !T, %s: !S) -> (!rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>) {
  %p = rf.derive_dim add %t, %s : !T, !S -> !P
  %q = rf.derive_dim add %s, %t : !S, !T -> !Q
  %0 = rf.iota %p : !rf.tensor<[#P], i32>
  %1 = rf.iota %q : !rf.tensor<[#Q], i32>
  return %0, %1 : !rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>
}

// CHECK-LABEL: func @differences_do_not_commute(
//  CHECK-SAME:   -> (!rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>)
func.func @differences_do_not_commute(%b: !B, %t: !T, %s: !S) -> (!rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>) {
  %p = rf.derive_dim sub %t, %s : !T, !S -> !P
  %q = rf.derive_dim sub %s, %t : !S, !T -> !Q
  %0 = rf.iota %p : !rf.tensor<[#P], i32>
  %1 = rf.iota %q : !rf.tensor<[#Q], i32>
  return %0, %1 : !rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>
}

// CHECK-LABEL: func @repeats_are_products(
//  CHECK-SAME:   -> (!rf.tensor<[#P], i32>, !rf.tensor<[#P], i32>)
func.func @repeats_are_products(%b: !B, %t: !T) -> (!rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>) {
  %p = rf.derive_dim add %t, %t : !T, !T -> !P
  %q = rf.derive_dim mul %t, 2 : !T -> !Q
  %0 = rf.iota %p : !rf.tensor<[#P], i32>
  %1 = rf.iota %q : !rf.tensor<[#Q], i32>
  return %0, %1 : !rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>
}

// CHECK-LABEL: func @products_distribute(
//  CHECK-SAME:   -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#Q], i32>)
func.func @products_distribute(%b: !B, %t: !T, %s: !S) -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#U], i32>) {
  %p = rf.derive_dim add %t, 1 : !T -> !P
  %q = rf.derive_dim mul %p, %s : !P, !S -> !Q
  %r = rf.derive_dim mul %s, %t : !S, !T -> !R
  %u = rf.derive_dim add %r, %s : !R, !S -> !U
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  %1 = rf.iota %u : !rf.tensor<[#U], i32>
  return %0, %1 : !rf.tensor<[#Q], i32>, !rf.tensor<[#U], i32>
}

// CHECK-LABEL: func @static_dim_counts_as_its_size(
//  CHECK-SAME:   -> (!rf.tensor<[#P], i32>, !rf.tensor<[#P], i32>)
func.func @static_dim_counts_as_its_size(%b: !B, %t: !T) -> (!rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>) {
  %f = rf.static_dim : !F
  %p = rf.derive_dim mul %t, %f : !T, !F -> !P
  %q = rf.derive_dim mul 4, %t : !T -> !Q
  %0 = rf.iota %p : !rf.tensor<[#P], i32>
  %1 = rf.iota %q : !rf.tensor<[#Q], i32>
  return %0, %1 : !rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>
}

// CHECK-LABEL: func @other_constant_is_another_dim(
//  CHECK-SAME:   -> (!rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>)
func.func @other_constant_is_another_dim(%b: !B, %t: !T) -> (!rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>) {
  %p = rf.derive_dim add %t, 1 : !T -> !P
  %q = rf.derive_dim add %t, 2 : !T -> !Q
  %0 = rf.iota %p : !rf.tensor<[#P], i32>
  %1 = rf.iota %q : !rf.tensor<[#Q], i32>
  return %0, %1 : !rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>
}

// CHECK-LABEL: func @other_declaration_is_another_dim(
//  CHECK-SAME:   -> (!rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>)
func.func @other_declaration_is_another_dim(%b: !B, %t: !T, %s: !S) -> (!rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>) {
  %p = rf.derive_dim add %t, 1 : !T -> !P
  %q = rf.derive_dim add %s, 1 : !S -> !Q
  %0 = rf.iota %p : !rf.tensor<[#P], i32>
  %1 = rf.iota %q : !rf.tensor<[#Q], i32>
  return %0, %1 : !rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>
}

// CHECK-LABEL: func @subtraction_undoes_addition(
//  CHECK-SAME:   -> (!rf.tensor<[#S], i32>, !rf.tensor<[#S], i32>)
func.func @subtraction_undoes_addition(%b: !B, %t: !T, %s: !S) -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#S], i32>) {
  %p = rf.derive_dim add %t, %s : !T, !S -> !P
  %q = rf.derive_dim sub_left %p, %t : !P, !T -> !Q
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  %1 = rf.iota %s : !rf.tensor<[#S], i32>
  return %0, %1 : !rf.tensor<[#Q], i32>, !rf.tensor<[#S], i32>
}

// Length 1 gives 3.
// CHECK-LABEL: func @addition_does_not_undo_subtraction(
//  CHECK-SAME:   -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#T], i32>)
func.func @addition_does_not_undo_subtraction(%b: !B, %t: !T) -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#T], i32>) {
  %p = rf.derive_dim sub %t, 3 : !T -> !P
  %q = rf.derive_dim add %p, 3 : !P -> !Q
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  %1 = rf.iota %t : !rf.tensor<[#T], i32>
  return %0, %1 : !rf.tensor<[#Q], i32>, !rf.tensor<[#T], i32>
}

// CHECK-LABEL: func @subtractions_stop_once(
//  CHECK-SAME:   -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#Q], i32>)
func.func @subtractions_stop_once(%b: !B, %t: !T) -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#R], i32>) {
  %p = rf.derive_dim sub %t, 1 : !T -> !P
  %q = rf.derive_dim sub %p, 2 : !P -> !Q
  %r = rf.derive_dim add %t, -3 : !T -> !R
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  %1 = rf.iota %r : !rf.tensor<[#R], i32>
  return %0, %1 : !rf.tensor<[#Q], i32>, !rf.tensor<[#R], i32>
}

// Length 1 gives 1 and 0.
// CHECK-LABEL: func @stop_between_other_steps_stays(
//  CHECK-SAME:   -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#R], i32>)
func.func @stop_between_other_steps_stays(%b: !B, %t: !T) -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#R], i32>) {
  %p = rf.derive_dim sub %t, 3 : !T -> !P
  %q = rf.derive_dim add %p, 1 : !P -> !Q
  %r = rf.derive_dim sub %t, 2 : !T -> !R
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  %1 = rf.iota %r : !rf.tensor<[#R], i32>
  return %0, %1 : !rf.tensor<[#Q], i32>, !rf.tensor<[#R], i32>
}

// CHECK-LABEL: func @division_undoes_multiplication(
//  CHECK-SAME:   -> (!rf.tensor<[#T], i32>, !rf.tensor<[#T], i32>)
func.func @division_undoes_multiplication(%b: !B, %t: !T) -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#T], i32>) {
  %f = rf.static_dim : !F
  %p = rf.derive_dim mul %f, %t : !F, !T -> !P
  %q = rf.derive_dim div_left %p, 4 : !P -> !Q
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  %1 = rf.iota %t : !rf.tensor<[#T], i32>
  return %0, %1 : !rf.tensor<[#Q], i32>, !rf.tensor<[#T], i32>
}

// CHECK-LABEL: func @division_takes_out_whole_terms(
//  CHECK-SAME:   -> (!rf.tensor<[#T], i32>, !rf.tensor<[#T], i32>)
func.func @division_takes_out_whole_terms(%b: !B, %t: !T) -> (!rf.tensor<[#R], i32>, !rf.tensor<[#T], i32>) {
  %p = rf.derive_dim mul %t, 4 : !T -> !P
  %q = rf.derive_dim add %p, 3 : !P -> !Q
  %r = rf.derive_dim floordiv %q, 4 : !Q -> !R
  %0 = rf.iota %r : !rf.tensor<[#R], i32>
  %1 = rf.iota %t : !rf.tensor<[#T], i32>
  return %0, %1 : !rf.tensor<[#R], i32>, !rf.tensor<[#T], i32>
}

// CHECK-LABEL: func @multiplication_does_not_undo_division(
//  CHECK-SAME:   -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#T], i32>)
func.func @multiplication_does_not_undo_division(%b: !B, %t: !T) -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#T], i32>) {
  %p = rf.derive_dim floordiv %t, 2 : !T -> !P
  %q = rf.derive_dim mul %p, 2 : !P -> !Q
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  %1 = rf.iota %t : !rf.tensor<[#T], i32>
  return %0, %1 : !rf.tensor<[#Q], i32>, !rf.tensor<[#T], i32>
}

// S may be 0.
// CHECK-LABEL: func @dynamic_divisor_is_not_cancelled(
//  CHECK-SAME:   -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#T], i32>)
func.func @dynamic_divisor_is_not_cancelled(%b: !B, %t: !T, %s: !S) -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#T], i32>) {
  %p = rf.derive_dim mul %t, %s : !T, !S -> !P
  %q = rf.derive_dim floordiv %p, %s : !P, !S -> !Q
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  %1 = rf.iota %t : !rf.tensor<[#T], i32>
  return %0, %1 : !rf.tensor<[#Q], i32>, !rf.tensor<[#T], i32>
}

// CHECK-LABEL: func @ceildiv_is_a_shifted_floordiv(
//  CHECK-SAME:   -> (!rf.tensor<[#P], i32>, !rf.tensor<[#P], i32>)
func.func @ceildiv_is_a_shifted_floordiv(%b: !B, %t: !T) -> (!rf.tensor<[#P], i32>, !rf.tensor<[#R], i32>) {
  %p = rf.derive_dim ceildiv %t, 3 : !T -> !P
  %q = rf.derive_dim add %t, 2 : !T -> !Q
  %r = rf.derive_dim floordiv %q, 3 : !Q -> !R
  %0 = rf.iota %p : !rf.tensor<[#P], i32>
  %1 = rf.iota %r : !rf.tensor<[#R], i32>
  return %0, %1 : !rf.tensor<[#P], i32>, !rf.tensor<[#R], i32>
}

// CHECK-LABEL: func @ceildiv_is_not_floordiv(
//  CHECK-SAME:   -> (!rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>)
func.func @ceildiv_is_not_floordiv(%b: !B, %t: !T) -> (!rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>) {
  %p = rf.derive_dim ceildiv %t, 2 : !T -> !P
  %q = rf.derive_dim floordiv %t, 2 : !T -> !Q
  %0 = rf.iota %p : !rf.tensor<[#P], i32>
  %1 = rf.iota %q : !rf.tensor<[#Q], i32>
  return %0, %1 : !rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>
}

// CHECK-LABEL: func @left_and_right_forms_agree(
//  CHECK-SAME:   -> (!rf.tensor<[#P], i32>, !rf.tensor<[#P], i32>)
func.func @left_and_right_forms_agree(%b: !B, %t: !T) -> (!rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>) {
  %p = rf.derive_dim ceildiv %t, 2 : !T -> !P
  %q = rf.derive_dim ceildiv_left %t, 2 : !T -> !Q
  %0 = rf.iota %p : !rf.tensor<[#P], i32>
  %1 = rf.iota %q : !rf.tensor<[#Q], i32>
  return %0, %1 : !rf.tensor<[#P], i32>, !rf.tensor<[#Q], i32>
}

// CHECK-LABEL: func @nested_divisions_are_one(
//  CHECK-SAME:   -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#Q], i32>)
func.func @nested_divisions_are_one(%b: !B, %t: !T) -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#R], i32>) {
  %p = rf.derive_dim floordiv %t, 2 : !T -> !P
  %q = rf.derive_dim floordiv %p, 3 : !P -> !Q
  %r = rf.derive_dim div_right %t, 6 : !T -> !R
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  %1 = rf.iota %r : !rf.tensor<[#R], i32>
  return %0, %1 : !rf.tensor<[#Q], i32>, !rf.tensor<[#R], i32>
}

// Length 5 gives 1 and 0.
// CHECK-LABEL: func @mixed_divisions_are_not_one(
//  CHECK-SAME:   -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#R], i32>)
func.func @mixed_divisions_are_not_one(%b: !B, %t: !T) -> (!rf.tensor<[#Q], i32>, !rf.tensor<[#R], i32>) {
  %p = rf.derive_dim ceildiv %t, 2 : !T -> !P
  %q = rf.derive_dim floordiv %p, 3 : !P -> !Q
  %r = rf.derive_dim floordiv %t, 6 : !T -> !R
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  %1 = rf.iota %r : !rf.tensor<[#R], i32>
  return %0, %1 : !rf.tensor<[#Q], i32>, !rf.tensor<[#R], i32>
}

// CHECK-LABEL: func @chain_of_sums_is_shortened(
//  CHECK-NEXT:   rf.derive_dim add %arg1, 2 from #T : !rf.dim<#T> -> !rf.dim<#Q>
//  CHECK-NEXT:   rf.iota
func.func @chain_of_sums_is_shortened(%b: !B, %t: !T) -> !rf.tensor<[#Q], i32> {
  %p = rf.derive_dim add %t, 3 : !T -> !P
  %q = rf.derive_dim sub %p, 1 : !P -> !Q
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  return %0 : !rf.tensor<[#Q], i32>
}

// CHECK-LABEL: func @chain_of_products_is_shortened(
//  CHECK-NEXT:   rf.derive_dim mul %arg1, 6 from #T : !rf.dim<#T> -> !rf.dim<#Q>
//  CHECK-NEXT:   rf.iota
func.func @chain_of_products_is_shortened(%b: !B, %t: !T) -> !rf.tensor<[#Q], i32> {
  %p = rf.derive_dim mul 2, %t : !T -> !P
  %q = rf.derive_dim mul %p, 3 : !P -> !Q
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  return %0 : !rf.tensor<[#Q], i32>
}

// CHECK-LABEL: func @chain_of_divisions_is_shortened(
//  CHECK-NEXT:   rf.derive_dim ceildiv %arg1, 4 from #T : !rf.dim<#T> -> !rf.dim<#Q>
//  CHECK-NEXT:   rf.iota
func.func @chain_of_divisions_is_shortened(%b: !B, %t: !T) -> !rf.tensor<[#Q], i32> {
  %p = rf.derive_dim ceildiv %t, 2 : !T -> !P
  %q = rf.derive_dim ceildiv %p, 2 : !P -> !Q
  %0 = rf.iota %q : !rf.tensor<[#Q], i32>
  return %0 : !rf.tensor<[#Q], i32>
}
