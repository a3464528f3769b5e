// RUN: rf-opt %s --rf-insert-checks | FileCheck %s --implicit-check-not=rf.assert
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#V = #rf.dim<"V", 3>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!X = !rf.tensor<[#B, #T], f32>
!Y = !rf.tensor<[#B], f32>
!I = !rf.tensor<[#B, #T], i32>
!J = !rf.tensor<[#B], i32>

// CHECK-LABEL: func @gather_is_checked_first(
//       CHECK:   rf.assert {{.*}} ["index ", " from input 'frames' is out of range for [\22T\22], which has ", " positions"]
//  CHECK-NEXT:   rf.gather {{.*}} unchecked
func.func @gather_is_checked_first(%x: !X, %j: !J {rf.name = "frames"}, %b: !B, %t: !T) -> !Y {
  %0 = rf.gather %x at %j along [#T] : !X, !J -> !Y
  return %0 : !Y
}

// CHECK-LABEL: func @clipped_gather_needs_no_check(
//  CHECK-NEXT:   rf.gather {{.*}} clip
func.func @clipped_gather_needs_no_check(%x: !X, %j: !J, %b: !B, %t: !T) -> !Y {
  %0 = rf.gather %x at %j along [#T] clip : !X, !J -> !Y
  return %0 : !Y
}

// CHECK-LABEL: func @message_names_the_inputs_behind_an_index(
//       CHECK:   rf.assert {{.*}} from input 'classes' or 'offsets' is out of range
//  CHECK-NEXT:   rf.scatter {{.*}} unchecked
func.func @message_names_the_inputs_behind_an_index(
    %x: !X, %i: !I {rf.name = "classes"}, %j: !J {rf.name = "offsets"}, %b: !B, %t: !T)
    -> !rf.tensor<[#B, #V], f32> {
  %0 = rf.combine add %i, %j : !I, !J -> !I
  %1 = rf.scatter sum %x at %0 over [#T] into [#V] : !X, !I -> !rf.tensor<[#B, #V], f32>
  return %1 : !rf.tensor<[#B, #V], f32>
}

// CHECK-LABEL: func @integer_divisor_is_checked(
//       CHECK:   rf.assert {{.*}} ["integer division by zero from input 'arg1'"]
//  CHECK-NEXT:   rf.combine mod {{.*}} unchecked
func.func @integer_divisor_is_checked(%i: !I, %j: !J, %b: !B, %t: !T) -> !I {
  %0 = rf.combine mod %i, %j : !I, !J -> !I
  return %0 : !I
}

// CHECK-LABEL: func @constant_divisor_needs_no_check(
//       CHECK:   rf.combine floordiv {{.*}} unchecked
func.func @constant_divisor_needs_no_check(%j: !J, %b: !B) -> !J {
  %two = rf.constant 2 : i32
  %0 = rf.combine floordiv %j, %two : !J, !rf.tensor<[], i32> -> !J
  return %0 : !J
}

// CHECK-LABEL: func @constant_that_wraps_to_zero_is_checked(
//       CHECK:   rf.assert
func.func @constant_that_wraps_to_zero_is_checked(%j: !J, %b: !B) -> !J {
  %wide = rf.constant 4294967296 : i64
  %0 = rf.combine floordiv %j, %wide : !J, !rf.tensor<[], i64> -> !J
  return %0 : !J
}

// CHECK-LABEL: func @float_divisor_needs_no_check(
//  CHECK-NEXT:   rf.combine floordiv
func.func @float_divisor_needs_no_check(%y: !Y, %b: !B) -> !Y {
  %0 = rf.combine floordiv %y, %y : !Y, !Y -> !Y
  return %0 : !Y
}
