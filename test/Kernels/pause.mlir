// RUN: rf-opt %s --split-input-file --verify-diagnostics --rf-to-core --rf-form-kernels \
// RUN:   | FileCheck %s --implicit-check-not=rf.kernel
#F = #rf.dim<"F", 512>
!F = !rf.tensor<[#F], f32>

// Without the pause, these would be one kernel.
// CHECK-LABEL: func @no_stage_moves_before_a_pause(
//       CHECK:   %[[FIRST:.+]] = rf.kernel
//       CHECK:     rf.activation exp
//       CHECK:   rf.pause %[[FIRST]] answered []
//       CHECK:   %[[SECOND:.+]] = rf.kernel
//       CHECK:     rf.activation tanh
//       CHECK:   return %[[FIRST]], %[[SECOND]]
func.func @no_stage_moves_before_a_pause(%x: !F) -> (!F, !F) {
  %0 = rf.activation exp %x : !F -> !F
  rf.pause %0 answered [] : !F
  %1 = rf.activation tanh %x : !F -> !F
  return %0, %1 : !F, !F
}

// CHECK-LABEL: func @later_results_take_no_memory_before_it(
//       CHECK:   %[[FIRST:.+]] = rf.kernel
//       CHECK:   rf.pause %[[FIRST]]
//       CHECK:   %[[SECOND:.+]] = rf.kernel
//       CHECK:   return %[[FIRST]], %[[SECOND]]
func.func @later_results_take_no_memory_before_it(%x: !F) -> (!F, !F) {
  rf.pause %x answered [] : !F
  return %x, %x : !F, !F
}

// CHECK-LABEL: func @answers_to_constants_are_no_constants(
//       CHECK:   rf.kernel parallel
//       CHECK:   rf.pause
//       CHECK:   rf.kernel parallel
//  CHECK-NEXT:     rf.activation exp
//  CHECK-NEXT:     rf.combine mul
func.func @answers_to_constants_are_no_constants(%x: !F, %w: !F {rf.weight}) -> (!F, !F) {
  %answer = rf.pause %w answered [0] : !F -> !F
  %0 = rf.activation exp %answer : !F -> !F
  %1 = rf.combine mul %0, %x : !F, !F -> !F
  return %w, %1 : !F, !F
}

// -----
!Scalar = !rf.tensor<[], f32>

func.func @other_operands(%x: !Scalar) -> !Scalar {
  // expected-error @+1 {{needs the first results of its function as operands, in order}}
  %answer = rf.pause %x answered [0] : !Scalar -> !Scalar
  return %answer : !Scalar
}
