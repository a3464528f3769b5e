// RUN: rf-opt %s --rf-decompose | FileCheck %s --implicit-check-not='rf.{{scatter|softmax|moments|num_elements|masked_fraction}}'
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#V = #rf.dim<"V", 3>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!X = !rf.tensor<[#B, #T], f32>
!Y = !rf.tensor<[#B], f32>
!I = !rf.tensor<[#B, #T], i32>
!J = !rf.tensor<[#B], i32>
!Buckets = !rf.tensor<[#B, #V], f32>

// CHECK-LABEL: func @mean_is_a_sum_over_a_count(
//   CHECK-DAG:   %[[SUM:.+]] = rf.reduce sum %arg0 over [#T]
//   CHECK-DAG:   rf.dim_size %arg2
//       CHECK:   rf.combine truediv %[[SUM]]
func.func @mean_is_a_sum_over_a_count(%x: !X, %b: !B, %t: !T) -> !Y {
  %0 = rf.reduce mean %x over [#T] : !X -> !Y
  return %0 : !Y
}

// CHECK-LABEL: func @half_sum_accumulates_in_f32(
//       CHECK:   rf.reduce sum {{.*}} -> !rf.tensor<[#B], f32>
//  CHECK-NEXT:   rf.cast {{.*}} -> !rf.tensor<[#B], f16>
func.func @half_sum_accumulates_in_f32(%x: !rf.tensor<[#B, #T], f16>, %b: !B, %t: !T) -> !rf.tensor<[#B], f16> {
  %0 = rf.reduce sum %x over [#T] : !rf.tensor<[#B, #T], f16> -> !rf.tensor<[#B], f16>
  return %0 : !rf.tensor<[#B], f16>
}

// CHECK-LABEL: func @argmax_is_the_least_best_position(
//       CHECK:   rf.reduce max
//       CHECK:   rf.reduce min
func.func @argmax_is_the_least_best_position(%x: !X, %b: !B, %t: !T) -> !rf.tensor<[#B], i64> {
  %0 = rf.reduce argmax %x over [#T] : !X -> !rf.tensor<[#B], i64>
  return %0 : !rf.tensor<[#B], i64>
}

// CHECK-LABEL: func @softmax_subtracts_the_maximum(
//       CHECK:   %[[MAX:.+]] = rf.reduce maxnum %arg0
//       CHECK:   %[[SHIFTED:.+]] = rf.combine sub %arg0, %[[MAX]]
//       CHECK:   rf.activation exp_nonpositive %[[SHIFTED]]
func.func @softmax_subtracts_the_maximum(%x: !X, %b: !B, %t: !T) -> !X {
  %0 = rf.softmax %x over [#T] : !X
  return %0 : !X
}

// CHECK-LABEL: func @variance_squares_deviations(
//       CHECK:   %[[DEVIATION:.+]] = rf.combine sub %arg0
//       CHECK:   rf.activation square %[[DEVIATION]]
func.func @variance_squares_deviations(%x: !X, %b: !B, %t: !T) -> !Y {
  %0:2 = rf.moments %x over [#T] : !X -> !Y
  return %0#1 : !Y
}

// CHECK-LABEL: func @counts_need_no_loop_over_time(
//   CHECK-NOT:   !rf.tensor<[#B, #T]
//       CHECK:   rf.reduce sum {{.*}} over [#B]
//   CHECK-NOT:   !rf.tensor<[#B, #T]
//       CHECK:   return
func.func @counts_need_no_loop_over_time(%b: !B, %t: !T) -> (!rf.tensor<[], i64>, !Y) {
  %0 = rf.num_elements [#B, #T](%b, %t) : !rf.tensor<[], i64>
  %1 = rf.masked_fraction [#T](%t) : !Y
  return %0, %1 : !rf.tensor<[], i64>, !Y
}

// CHECK-LABEL: func @scatters_by_one_index_share_their_buckets(
//       CHECK:   rf.bucketize %arg1 over [#T] into [#V]
//       CHECK:   rf.gather %arg0 {{.*}} in_bounds
//       CHECK:   rf.reduce sum {{.*}} over [#members]
//   CHECK-NOT:   rf.bucketize
//       CHECK:   rf.reduce max {{.*}} over [#members]
func.func @scatters_by_one_index_share_their_buckets(%x: !X, %i: !I, %b: !B, %t: !T) -> (!Buckets, !Buckets) {
  %0 = rf.scatter sum %x at %i over [#T] into [#V] unchecked : !X, !I -> !Buckets
  %1 = rf.scatter max %x at %i over [#T] into [#V] unchecked : !X, !I -> !Buckets
  return %0, %1 : !Buckets, !Buckets
}
