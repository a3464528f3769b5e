// RUN: rf-opt %s --rf-expand-derived-dims --rf-expand-views --rf-resolve-padding --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=' unmasked' --implicit-check-not=rf.where
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#U = #rf.dim<"U", per [#B]>
#S = #rf.dim<"S", per [#B]>
#H = #rf.dim<"H", per [#T]>
#N = #rf.dim<"N">
#F = #rf.dim<"F", 4>
#G = #rf.dim<"G", 2>
#K = #rf.dim<"K", 3>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!U = !rf.dim<#U>
!S = !rf.dim<#S>
!X = !rf.tensor<[#B, #T, #F], f32>
!Y = !rf.tensor<[#B, #S, #F], f32>
!Z = !rf.tensor<[#B, #S, #G], f32>
!Filter = !rf.tensor<[#G, #F, #K], f32>
!Keys = !rf.tensor<[#B, #H, #F], f32>
!Times = !rf.tensor<[#T], i32>
!Int = !rf.tensor<[], i32>
!Float = !rf.tensor<[], f32>

// CHECK-LABEL: func @windows_within_the_lengths_read_no_padding(
//       CHECK:   rf.gather %arg0 {{.*}} along [#T] in_bounds
//       CHECK:   %[[WINDOWS:.+]] = rf.gather %arg0 {{.*}} along [#T] in_bounds
//  CHECK-NEXT:   rf.reduce max %[[WINDOWS]]
func.func @windows_within_the_lengths_read_no_padding(%x: !X, %w: !Filter, %b: !B, %t: !T) -> (!Z, !Y) {
  %u = rf.derive_dim sub %t, 2 : !T -> !U
  %s = rf.derive_dim ceildiv %u, 2 : !U -> !S
  %0 = rf.conv %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #F] strides [2] dilations [1] padding [0] unmasked : !X, !Filter -> !Z
  %1 = rf.pool max %x along [#T] into [#S](%s) sizes [3] strides [2] dilations [1] padding [0] unmasked : !X -> !Y
  return %0, %1 : !Z, !Y
}

// CHECK-LABEL: func @one_position_more_is_padding(
//       CHECK:   rf.gather {{.*}} along [#T_padded]
func.func @one_position_more_is_padding(%x: !X, %w: !Filter, %b: !B, %t: !T) -> !Z {
  %u = rf.derive_dim sub %t, 1 : !T -> !U
  %s = rf.derive_dim ceildiv %u, 2 : !U -> !S
  // expected-remark @below {{this reads the padding of ["T"], so that padding is computed}}
  %0 = rf.conv %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #F] strides [2] dilations [1] padding [0] unmasked : !X, !Filter -> !Z
  return %0 : !Z
}

// CHECK-LABEL: func @a_mask_becomes_the_fill(
//       CHECK:   rf.gather %{{.+}} along [#S] unchecked
func.func @a_mask_becomes_the_fill(%x: !X, %w: !Filter, %b: !B, %t: !T) -> !Z {
  %s = rf.derive_dim sub %t, 1 : !T -> !S
  %y = rf.slice %x along [#T] into [#S](%s) unmasked : !X -> !Y
  %i = rf.iota %s : !rf.tensor<[#S], i32>
  %n = rf.dim_size %s : !S -> !rf.tensor<[#B], i32>
  %mask = rf.compare less %i, %n : !rf.tensor<[#S], i32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B, #S], i1>
  %zero = rf.constant 0.0 : f32
  %masked = rf.where %mask, %y, %zero : !rf.tensor<[#B, #S], i1>, !Y, !Float -> !Y
  %0 = rf.conv %masked, %w along [#S] into [#S](%s) taps [#K] channels [#F, #F] strides [1] dilations [1] same unmasked : !Y, !Filter -> !Z
  return %0 : !Z
}

// CHECK-LABEL: func @same_with_a_stride_depends_on_the_extent(
//       CHECK:   rf.dim_extent %arg3
func.func @same_with_a_stride_depends_on_the_extent(%x: !X, %w: !Filter, %b: !B, %t: !T, %s: !S) -> !Z {
  // expected-remark @below {{the windows start where the padding of "T" puts them}}
  %0 = rf.conv %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #F] strides [2] dilations [1] same : !X, !Filter -> !Z
  return %0 : !Z
}

// CHECK-LABEL: func @a_ragged_dim_merges_freely_as_the_outermost(
//       CHECK:   rf.gather %arg0 {{.*}} along [#T, #F] in_bounds
//       CHECK:   rf.gather {{.*}} along [#B, #T_padded{{.*}}]
func.func @a_ragged_dim_merges_freely_as_the_outermost(%x: !X, %b: !B, %t: !T, %n: !rf.dim<#N>) -> (!rf.tensor<[#B, #S], f32>, !rf.tensor<[#N, #F], f32>) {
  %s = rf.derive_dim mul %t, 4 : !T -> !S
  %0 = rf.reshape %x along [#T, #F] into [#S](%s) unmasked : !X -> !rf.tensor<[#B, #S], f32>
  // expected-remark @below {{this reads the padding of ["T"]}}
  %1 = rf.reshape %x along [#B, #T] into [#N](%n) unmasked : !X -> !rf.tensor<[#N, #F], f32>
  return %0, %1 : !rf.tensor<[#B, #S], f32>, !rf.tensor<[#N, #F], f32>
}

// Without their queries, the keys are as long as the extent.
// CHECK-LABEL: func @causal_keys_count_up_to_their_queries(
//       CHECK:   %[[KEYS:.+]] = rf.gather %arg0 {{.*}} along [#T] unchecked
//  CHECK-NEXT:   rf.matmul %arg0, %[[KEYS]]
//       CHECK:   rf.gather {{.*}} along [#T_padded{{.*}}]
func.func @causal_keys_count_up_to_their_queries(%x: !X, %b: !B, %t: !T) -> (!rf.tensor<[#B, #T, #H], f32>, !Keys) {
  %i = rf.iota %t : !Times
  %one = rf.constant 1 : i32
  %n = rf.combine add %i, %one : !Times, !Int -> !Times
  %h = rf.bind_dim %n : !Times -> !rf.dim<#H>
  %keys = rf.slice %x along [#T] into [#H](%h) unmasked : !X -> !Keys
  %0 = rf.matmul %x, %keys over [#F] : !X, !Keys -> !rf.tensor<[#B, #T, #H], f32>
  // expected-remark @below {{this reads the padding of ["T"]}}
  %1 = rf.slice %x along [#T] into [#H](%h) unmasked : !X -> !Keys
  return %0, %1 : !rf.tensor<[#B, #T, #H], f32>, !Keys
}

// CHECK-LABEL: func @a_sum_that_may_wrap_proves_nothing(
//       CHECK:   rf.compare less
func.func @a_sum_that_may_wrap_proves_nothing(%x: !Int) -> !rf.tensor<[], i1> {
  %one = rf.constant 1 : i32
  %next = rf.combine add %x, %one : !Int, !Int -> !Int
  %0 = rf.compare less %x, %next : !Int, !Int -> !rf.tensor<[], i1>
  return %0 : !rf.tensor<[], i1>
}
