// RUN: rf-opt %s --rf-to-core --rf-form-kernels \
// RUN:   | FileCheck %s --implicit-check-not=rf.kernel --implicit-check-not=rf.keep
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 512>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!BTF = !rf.tensor<[#B, #T, #F], f32>
!BT = !rf.tensor<[#B, #T], f32>
!BF = !rf.tensor<[#B, #F], f32>
!F = !rf.tensor<[#F], f32>
!Index = !rf.tensor<[#B, #T], i32>
!Scalar = !rf.tensor<[], f32>

// CHECK-LABEL: func @elementwise_ops_store_only_their_result(
//       CHECK:   rf.kernel parallel [#B, #T, #F]
//       CHECK:     rf.activation exp
//       CHECK:     rf.combine add
//       CHECK:     rf.keep
func.func @elementwise_ops_store_only_their_result(%x: !BTF, %b: !B, %t: !T) -> !BTF {
  %0 = rf.activation exp %x : !BTF -> !BTF
  %1 = rf.combine add %0, %0 : !BTF, !BTF -> !BTF
  return %1 : !BTF
}

// CHECK-LABEL: func @softmax_is_one_kernel_that_computes_exp_once(
//       CHECK:   rf.kernel parallel [#B, #T]
//       CHECK:     rf.reduce maxnum
//       CHECK:     %[[EXP:.+]] = rf.activation exp_nonpositive
//  CHECK-NEXT:     %[[KEPT:.+]] = rf.keep %[[EXP]]
//  CHECK-NEXT:     rf.reduce sum %[[KEPT]]
//       CHECK:     rf.keep
//  CHECK-NEXT:     rf.combine mul %[[KEPT]]
//  CHECK-NEXT:     %[[RESULT:.+]] = rf.keep
//  CHECK-NEXT:     rf.yield %[[RESULT]] :
func.func @softmax_is_one_kernel_that_computes_exp_once(%x: !BTF, %b: !B, %t: !T) -> !BTF {
  %0 = rf.softmax %x over [#F] : !BTF
  return %0 : !BTF
}

// CHECK-LABEL: func @cheap_value_is_computed_by_each_reader(
//       CHECK:   rf.kernel parallel [#B, #T]
//  CHECK-NEXT:     rf.activation neg
//       CHECK:     rf.keep
//       CHECK:   rf.kernel parallel [#B, #F]
//  CHECK-NEXT:     rf.activation neg
//       CHECK:     rf.keep
func.func @cheap_value_is_computed_by_each_reader(%x: !BTF, %b: !B, %t: !T) -> (!BT, !BF) {
  %0 = rf.activation neg %x : !BTF -> !BTF
  %1 = rf.reduce sum %0 over [#F] : !BTF -> !BT
  %2 = rf.reduce sum %0 over [#T] : !BTF -> !BF
  return %1, %2 : !BT, !BF
}

// CHECK-LABEL: func @costly_value_is_stored_before_a_broadcast(
//       CHECK:   %[[SCALE:.+]] = rf.kernel parallel [#F]
//  CHECK-NEXT:     rf.activation exp
//  CHECK-NEXT:     rf.keep
//       CHECK:   rf.kernel parallel [#B, #T, #F]
//  CHECK-NEXT:     rf.combine mul %{{.+}}, %[[SCALE]]
//  CHECK-NEXT:     rf.keep
func.func @costly_value_is_stored_before_a_broadcast(%x: !BTF, %w: !F, %b: !B, %t: !T) -> !BTF {
  %0 = rf.activation exp %w : !F -> !F
  %1 = rf.combine mul %x, %0 : !BTF, !F -> !BTF
  return %1 : !BTF
}

// CHECK-LABEL: func @reductions_of_one_shape_share_a_kernel(
//       CHECK:   rf.kernel parallel [#B, #T]
//  CHECK-NEXT:     rf.reduce min
//       CHECK:     rf.keep
//       CHECK:     rf.reduce max
//       CHECK:     rf.keep
func.func @reductions_of_one_shape_share_a_kernel(%x: !BTF, %b: !B, %t: !T) -> (!BT, !BT) {
  %0 = rf.reduce min %x over [#F] : !BTF -> !BT
  %1 = rf.reduce max %x over [#F] : !BTF -> !BT
  return %0, %1 : !BT, !BT
}

// CHECK-LABEL: func @sequences_are_reduced_before_the_batch(
//       CHECK:   rf.kernel parallel [#B]
//  CHECK-NEXT:     rf.reduce sum %{{.+}} over [#T]
//  CHECK-NEXT:     rf.keep
//       CHECK:   rf.kernel parallel []
//  CHECK-NEXT:     rf.reduce sum %{{.+}} over [#B]
//  CHECK-NEXT:     rf.keep
func.func @sequences_are_reduced_before_the_batch(%x: !BT, %b: !B, %t: !T) -> !Scalar {
  %0 = rf.reduce sum %x over [#B, #T] : !BT -> !Scalar
  return %0 : !Scalar
}

// CHECK-LABEL: func @gather_across_tasks_starts_a_new_kernel(
//       CHECK:   %[[SUMS:.+]] = rf.kernel parallel [#B, #T]
//       CHECK:     rf.keep
//       CHECK:   rf.kernel parallel [#B, #T]
//  CHECK-NEXT:     rf.gather %[[SUMS]]
//  CHECK-NEXT:     rf.keep
func.func @gather_across_tasks_starts_a_new_kernel(%x: !BTF, %i: !Index, %b: !B, %t: !T) -> !BT {
  %0 = rf.reduce sum %x over [#F] : !BTF -> !BT
  %1 = rf.gather %0 at %i along [#T] clip : !BT, !Index -> !BT
  return %1 : !BT
}

// The last op reads the first kernel, but also one that waits for it.
// CHECK-LABEL: func @kernels_form_no_cycle(
//       CHECK:   rf.kernel parallel [#B, #T]
//       CHECK:     rf.keep
//       CHECK:   rf.kernel parallel [#B]
//       CHECK:     rf.reduce max
//       CHECK:     rf.combine sub
//  CHECK-NEXT:     rf.keep
func.func @kernels_form_no_cycle(%x: !BTF, %b: !B, %t: !T) -> !BT {
  %0 = rf.reduce sum %x over [#F] : !BTF -> !BT
  %1 = rf.reduce max %0 over [#T] : !BT -> !rf.tensor<[#B], f32>
  %2 = rf.combine sub %0, %1 : !BT, !rf.tensor<[#B], f32> -> !BT
  return %2 : !BT
}

// CHECK-LABEL: func @each_result_gets_its_own_memory(
//       CHECK:   %[[COPIES:.+]]:2 = rf.kernel
//  CHECK-NEXT:     rf.keep
//  CHECK-NEXT:     rf.keep
//       CHECK:   return %[[COPIES]]#{{[01]}}, %[[COPIES]]#{{[01]}}
func.func @each_result_gets_its_own_memory(%x: !BT, %b: !B, %t: !T) -> (!BT, !BT) {
  return %x, %x : !BT, !BT
}

#K = #rf.dim<"K", 2>
!FK = !rf.tensor<[#F, #K], f32>
!Tap = !rf.tensor<[], i32>

// CHECK-LABEL: func @a_parameter_is_turned_once_for_all_its_reads(
//       CHECK:   rf.kernel parallel [#K, #F]
//  CHECK-NEXT:     rf.keep {{.+}} -> !rf.tensor<[#K, #F], f32>
//       CHECK:   rf.kernel parallel [#B, #T, #F]
//       CHECK:     rf.keep
func.func @a_parameter_is_turned_once_for_all_its_reads(%x: !BTF, %w: !FK, %b: !B, %t: !T) -> !BTF {
  %zero = rf.constant 0 : i32
  %one = rf.constant 1 : i32
  %scale = rf.gather %w at %zero along [#K] unchecked : !FK, !Tap -> !F
  %shift = rf.gather %w at %one along [#K] unchecked : !FK, !Tap -> !F
  %0 = rf.combine mul %x, %scale : !BTF, !F -> !BTF
  %1 = rf.combine add %0, %shift : !BTF, !F -> !BTF
  return %1 : !BTF
}
