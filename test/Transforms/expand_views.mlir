// RUN: rf-opt %s --rf-expand-views --cse | FileCheck %s --implicit-check-not='rf.cast'
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#S = #rf.dim<"S", per [#B]>
#F = #rf.dim<"F", 24>
#A = #rf.dim<"A", 2>
#C = #rf.dim<"C", 3>
#D = #rf.dim<"D", 4>
#K = #rf.dim<"K", 5>
#One = #rf.dim<"One", 1>
#Six = #rf.dim<"Six", 6>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!S = !rf.dim<#S>
!X = !rf.tensor<[#B, #T, #F], f32>
!Y = !rf.tensor<[#B, #S, #F], f32>
!Z = !rf.tensor<[#B, #S, #D], f32>
!Parts = !rf.tensor<[#B, #T, #A, #C, #D], f32>
!Int = !rf.tensor<[], i32>
!Float = !rf.tensor<[], f32>

// CHECK-LABEL: func @merge_is_one_gather(
//   CHECK-DAG:   %[[F:.+]] = rf.iota : !rf.tensor<[#F], i64>
//   CHECK-DAG:   %[[FOUR:.+]] = rf.constant 4 : i64
//   CHECK-DAG:   %[[THREE:.+]] = rf.constant 3 : i64
//   CHECK-DAG:   %[[TWELVE:.+]] = rf.constant 12 : i64
//   CHECK-DAG:   %[[D:.+]] = rf.combine mod %[[F]], %[[FOUR]] unchecked
//   CHECK-DAG:   %[[REST:.+]] = rf.combine floordiv %[[F]], %[[FOUR]] unchecked
//   CHECK-DAG:   %[[C:.+]] = rf.combine mod %[[REST]], %[[THREE]] unchecked
//   CHECK-DAG:   %[[A:.+]] = rf.combine floordiv %[[F]], %[[TWELVE]] unchecked
//       CHECK:   rf.gather %arg0 at %[[A]], %[[C]], %[[D]] along [#A, #C, #D]
func.func @merge_is_one_gather(%x: !Parts, %b: !B, %t: !T) -> !X {
  %0 = rf.reshape %x along [#A, #C, #D] into [#F] unmasked : !Parts -> !X
  return %0 : !X
}

// CHECK-LABEL: func @split_is_one_gather(
//       CHECK:   %[[VIEW:.+]] = rf.gather %arg0 {{.*}} along [#F] unchecked : {{.*}}<[#A, #C, #D], i64>
//  CHECK-NEXT:   return %[[VIEW]]
func.func @split_is_one_gather(%x: !X, %b: !B, %t: !T) -> !Parts {
  %0 = rf.reshape %x along [#F] into [#A, #C, #D] unmasked : !X -> !Parts
  return %0 : !Parts
}

// CHECK-LABEL: func @unmasked_slice_is_an_unmasked_gather(
//       CHECK:   rf.gather %arg0 {{.*}} along [#T] unmasked
func.func @unmasked_slice_is_an_unmasked_gather(%x: !X, %b: !B, %t: !T, %s: !S) -> !Y {
  %start = rf.constant 2 : i32
  %0 = rf.slice %x along [#T] into [#S](%s) start %start step 3 unmasked : !X, !Int -> !Y
  return %0 : !Y
}

// CHECK-LABEL: func @only_a_fill_other_than_zero_selects(
//       CHECK:   %[[VIEW:.+]] = rf.gather %arg0 {{.*}} along [#T] unchecked
//       CHECK:   %[[FILLED:.+]] = rf.where %{{.+}}, %[[VIEW]], %arg1
//  CHECK-NEXT:   return %[[VIEW]], %[[FILLED]]
func.func @only_a_fill_other_than_zero_selects(%x: !X, %fill: !Float, %b: !B, %t: !T, %s: !S) -> (!Y, !Y) {
  %left = rf.constant 2 : i32
  %zero = rf.constant 0.0 : f32
  %0 = rf.pad constant %x along [#T] into [#S](%s) left %left fill %zero : !X, !Int fill !Float -> !Y
  %1 = rf.pad constant %x along [#T] into [#S](%s) left %left fill %fill : !X, !Int fill !Float -> !Y
  return %0, %1 : !Y, !Y
}

// CHECK-LABEL: func @concat_starts_each_source_at_the_lengths(
//       CHECK:   %[[I:.+]] = rf.iota %arg3
//       CHECK:   %[[END:.+]] = rf.dim_size %arg2
//       CHECK:   rf.combine sub %[[I]], %[[END]]
//       CHECK:   rf.compare less %[[I]], %[[END]]
func.func @concat_starts_each_source_at_the_lengths(%x: !X, %b: !B, %t: !T, %s: !S) -> !Y {
  %0 = rf.concat %x, %x along [#T, #T] into [#S](%s) : !X, !X -> !Y
  return %0 : !Y
}

//   CHECK-LABEL: func @stack_selects(
// CHECK-COUNT-2:   rf.where
func.func @stack_selects(%x: !Float, %y: !Float, %z: !Float) -> !rf.tensor<[#C], f32> {
  %0 = rf.stack %x, %y, %z into [#C] : !Float, !Float, !Float -> !rf.tensor<[#C], f32>
  return %0 : !rf.tensor<[#C], f32>
}

// CHECK-LABEL: func @window_is_a_gather(
//       CHECK:   rf.gather %arg0 {{.*}} along [#T] unchecked : {{.*}}<[#S, #K], i64>
func.func @window_is_a_gather(%x: !X, %b: !B, %t: !T, %s: !S) -> !rf.tensor<[#B, #S, #K, #F], f32> {
  %0 = rf.window %x along [#T] into [#S](%s) taps [#K] strides [2] dilations [3] padding [1] : !X -> !rf.tensor<[#B, #S, #K, #F], f32>
  return %0 : !rf.tensor<[#B, #S, #K, #F], f32>
}

// CHECK-LABEL: func @conv_multiplies_windows(
//       CHECK:   %[[WINDOWS:.+]] = rf.gather %arg0 {{.*}} along [#T] unchecked
//  CHECK-NEXT:   rf.matmul %[[WINDOWS]], %arg1 over [#K, #F]
func.func @conv_multiplies_windows(%x: !X, %w: !rf.tensor<[#D, #F, #K], f32>, %b: !B, %t: !T, %s: !S) -> !Z {
  %0 = rf.conv %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #F] strides [2] dilations [1] padding [2] : !X, !rf.tensor<[#D, #F, #K], f32> -> !Z
  return %0 : !Z
}

// CHECK-LABEL: func @groups_are_a_shared_dim(
//       CHECK:   rf.matmul {{.*}} over [#K, #Six] : !rf.tensor<[#B, #S, #K, #group, #Six], f32>, !rf.tensor<[#group, #F_in_group, #Six, #K], f32>
//       CHECK:   rf.gather {{.*}} along [#group, #F_in_group]
func.func @groups_are_a_shared_dim(%x: !X, %w: !rf.tensor<[#F, #Six, #K], f32>, %b: !B, %t: !T, %s: !S) -> !Y {
  %0 = rf.conv %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #Six] strides [1] dilations [1] same : !X, !rf.tensor<[#F, #Six, #K], f32> -> !Y
  return %0 : !Y
}

// CHECK-LABEL: func @depthwise_channels_stay_whole(
//       CHECK:   rf.matmul {{.*}} over [#K] : !rf.tensor<[#B, #T, #K, #F], f32>, !rf.tensor<[#F, #K], f32>
func.func @depthwise_channels_stay_whole(%x: !X, %w: !rf.tensor<[#F, #One, #K], f32>, %b: !B, %t: !T) -> !X {
  %0 = rf.conv %x, %w along [#T] into [#T](%t) taps [#K] channels [#F, #One] strides [1] dilations [1] same : !X, !rf.tensor<[#F, #One, #K], f32> -> !X
  return %0 : !X
}

// CHECK-LABEL: func @transposed_conv_multiplies_no_zeros(
//  CHECK-NEXT:   %[[PRODUCTS:.+]] = rf.matmul %arg0, %arg1 over [#F]
//       CHECK:   %[[TERMS:.+]] = rf.gather %[[PRODUCTS]] {{.*}} along [#T, #K] unchecked
//  CHECK-NEXT:   rf.reduce sum %[[TERMS]] over [#overlap]
func.func @transposed_conv_multiplies_no_zeros(%x: !X, %w: !rf.tensor<[#F, #D, #K], f32>, %b: !B, %t: !T, %s: !S) -> !Z {
  %0 = rf.conv transposed %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #F] strides [2] dilations [1] padding [0] : !X, !rf.tensor<[#F, #D, #K], f32> -> !Z
  return %0 : !Z
}

// CHECK-LABEL: func @pool_reduces_windows(
//       CHECK:   %[[WINDOWS:.+]] = rf.where
//  CHECK-NEXT:   rf.reduce max %[[WINDOWS]] over [#pool]
func.func @pool_reduces_windows(%x: !X, %b: !B, %t: !T, %s: !S) -> !Y {
  %0 = rf.pool max %x along [#T] into [#S](%s) sizes [3] strides [2] dilations [1] padding [1] : !X -> !Y
  return %0 : !Y
}

// CHECK-LABEL: func @stft_multiplies_frames(
//       CHECK:   rf.cast {{.*}} -> !rf.tensor<[#pair], f64>
//       CHECK:   %[[EARLY:.+]] = rf.gather %arg0
//       CHECK:   %[[LATE:.+]] = rf.gather %arg0
//       CHECK:   %[[SUMS:.+]] = rf.combine add %[[EARLY]], %[[LATE]]
//       CHECK:   rf.cast {{.*}} -> !rf.tensor<[#pair, #K], f64>
//       CHECK:   %[[COSINES:.+]] = rf.cast {{.*}} -> !rf.tensor<[#pair, #K], f32>
//  CHECK-NEXT:   rf.matmul %[[SUMS]], %[[COSINES]] over [#pair]
//       CHECK:   rf.combine sub %[[EARLY]], %[[LATE]]
// CHECK-COUNT-4:   rf.cast
func.func @stft_multiplies_frames(%x: !rf.tensor<[#B, #T], f32>, %b: !B, %t: !T, %s: !S) -> !rf.tensor<[#B, #S, #K], f32> {
  %real, %imag = rf.stft %x along [#T] into [#S](%s) bins [#K] step 2 fft_length 8 window_length 6 window_offset 0 : !rf.tensor<[#B, #T], f32> -> !rf.tensor<[#B, #S, #K], f32>
  return %real : !rf.tensor<[#B, #S, #K], f32>
}
