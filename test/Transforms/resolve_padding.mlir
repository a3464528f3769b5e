// RUN: rf-opt %s --rf-resolve-padding --verify-diagnostics | FileCheck %s --implicit-check-not=' unmasked'
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#V = #rf.dim<"V", 3>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!X = !rf.tensor<[#B, #T], f32>
!Y = !rf.tensor<[#B], f32>
!I = !rf.tensor<[#B, #T], i32>
!J = !rf.tensor<[#B], i32>
!Mask = !rf.tensor<[#B, #T], i1>
!Times = !rf.tensor<[#T], i32>
!Scalar = !rf.tensor<[], f32>

// CHECK-LABEL: func @producers_are_repeated_over_the_extent(
//       CHECK:   %[[EXTENT:.+]] = rf.dim_extent %arg2
//       CHECK:   rf.bind_dim %[[EXTENT]] {{.*}} -> !rf.dim<#T_padded>
//       CHECK:   %[[STORED:.+]] = rf.gather %arg0 {{.*}} in_bounds
//       CHECK:   %[[EXP:.+]] = rf.activation exp %[[STORED]]
//       CHECK:   rf.reduce sum %[[EXP]] over [#T_padded]
func.func @producers_are_repeated_over_the_extent(%x: !X, %b: !B, %t: !T) -> !Y {
  %0 = rf.activation exp %x : !X -> !X
  // expected-remark @below {{this reads the padding of ["T"], so that padding is computed}}
  %1 = rf.reduce sum %0 over [#T] unmasked : !X -> !Y
  return %1 : !Y
}

// CHECK-LABEL: func @each_kind_of_reader_is_resolved(
//       CHECK:   rf.moments {{.*}} over [#T_padded]
//       CHECK:   rf.softmax {{.*}} over [#T_padded]
//       CHECK:   rf.scatter {{.*}} over [#T_padded]
func.func @each_kind_of_reader_is_resolved(%x: !X, %i: !I, %b: !B, %t: !T) -> (!Y, !X, !rf.tensor<[#B, #V], f32>) {
  // expected-remark @below {{reads the padding}}
  %0:2 = rf.moments %x over [#T] unmasked : !X -> !Y
  // expected-remark @below {{reads the padding}}
  %1 = rf.softmax %x over [#T] unmasked : !X
  // expected-remark @below {{reads the padding}}
  %2 = rf.scatter max %x at %i over [#T] into [#V] unmasked : !X, !I -> !rf.tensor<[#B, #V], f32>
  return %0#0, %1, %2 : !Y, !X, !rf.tensor<[#B, #V], f32>
}

// CHECK-LABEL: func @dim_without_padding_costs_nothing(
//  CHECK-NEXT:   rf.reduce sum %arg0 over [#B]
func.func @dim_without_padding_costs_nothing(%y: !Y, %b: !B) -> !Scalar {
  %0 = rf.reduce sum %y over [#B] unmasked : !Y -> !Scalar
  return %0 : !Scalar
}

// CHECK-LABEL: func @neutral_padding_becomes_a_masked_op(
//  CHECK-NEXT:   rf.reduce sum %arg0 over [#T]
func.func @neutral_padding_becomes_a_masked_op(%x: !X, %b: !B, %t: !T) -> !Y {
  %times = rf.iota %t : !Times
  %lengths = rf.dim_size %t : !T -> !J
  %mask = rf.compare less %times, %lengths : !Times, !J -> !Mask
  %zero = rf.constant 0.0 : f32
  %0 = rf.where %mask, %x, %zero : !Mask, !X, !Scalar -> !X
  %1 = rf.reduce sum %0 over [#T] unmasked : !X -> !Y
  return %1 : !Y
}

// CHECK-LABEL: func @other_padding_keeps_its_mask(
//       CHECK:   rf.where
//       CHECK:   rf.reduce max {{.*}} over [#T_padded]
func.func @other_padding_keeps_its_mask(%x: !X, %b: !B, %t: !T) -> !Y {
  %times = rf.iota %t : !Times
  %lengths = rf.dim_size %t : !T -> !J
  %mask = rf.compare less %times, %lengths : !Times, !J -> !Mask
  %zero = rf.constant 0.0 : f32
  %0 = rf.where %mask, %x, %zero : !Mask, !X, !Scalar -> !X
  // expected-remark @below {{reads the padding}}
  %1 = rf.reduce max %0 over [#T] unmasked : !X -> !Y
  return %1 : !Y
}

// CHECK-LABEL: func @mask_folds_out_of_a_conjunction(
//  CHECK-NEXT:   return %arg0
func.func @mask_folds_out_of_a_conjunction(%flags: !Mask, %b: !B, %t: !T) -> !Mask {
  %times = rf.iota %t : !Times
  %lengths = rf.dim_size %t : !T -> !J
  %mask = rf.compare less %times, %lengths : !Times, !J -> !Mask
  %0 = rf.combine logical_and %flags, %mask : !Mask, !Mask -> !Mask
  return %0 : !Mask
}

// CHECK-LABEL: func @comparison_with_other_lengths_stays(
//       CHECK:   rf.compare less
func.func @comparison_with_other_lengths_stays(%lengths: !J, %b: !B, %t: !T) -> !Mask {
  %times = rf.iota %t : !Times
  %mask = rf.compare less %times, %lengths : !Times, !J -> !Mask
  return %mask : !Mask
}
