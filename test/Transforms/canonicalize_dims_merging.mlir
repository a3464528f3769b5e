// Which tags of equal lengths are merged, and which of them survives.
// RUN: rf-opt %s --rf-canonicalize-dims | FileCheck %s
// RUN: rf-opt %s --rf-canonicalize-dims --rf-canonicalize-dims | FileCheck %s
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#Named = #rf.dim<"Named", per [#B]>
#Auto = #rf.dim<"Auto", per [#B], auto>
#F = #rf.dim<"F", 4, feature>
#G = #rf.dim<"G", 4>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!Times = !rf.tensor<[#T], i32>
!Named = !rf.tensor<[#Named], i32>
!Auto = !rf.tensor<[#Auto], i32>
!Int = !rf.tensor<[], i32>
!Lengths = !rf.tensor<[#B], i32>

// CHECK-LABEL: func @named_tag_survives_an_earlier_generated_one(
//  CHECK-NEXT:   %[[DIM:.+]] = rf.derive_dim add %arg1, 1 from #T : !rf.dim<#T> -> !rf.dim<#Named>
//  CHECK-NEXT:   rf.iota %[[DIM]] : !rf.tensor<[#Named], i32>
//  CHECK-NEXT:   rf.reduce max %{{.+}} over [#Named]
//  CHECK-NEXT:   rf.dim_extent %[[DIM]] : !rf.dim<#Named>
func.func @named_tag_survives_an_earlier_generated_one(%b: !B, %t: !T) -> (!Int, !Int) {
  %auto = rf.derive_dim add %t, 1 : !T -> !rf.dim<#Auto>
  %named = rf.derive_dim add 1, %t : !T -> !rf.dim<#Named>
  %0 = rf.iota %auto : !Auto
  %1 = rf.reduce max %0 over [#Auto] : !Auto -> !Int
  %2 = rf.dim_extent %named : !rf.dim<#Named> -> !Int
  return %1, %2 : !Int, !Int
}

// CHECK-LABEL: func @tag_of_an_argument_survives_a_named_one(
//  CHECK-SAME:   -> !rf.tensor<[#Auto], i32>
//  CHECK-NEXT:   rf.iota %arg1
func.func @tag_of_an_argument_survives_a_named_one(%b: !B, %auto: !rf.dim<#Auto>) -> !Named {
  %named = rf.derive_dim mul %auto, 1 : !rf.dim<#Auto> -> !rf.dim<#Named>
  %0 = rf.iota %named : !Named
  return %0 : !Named
}

// CHECK-LABEL: func @tag_of_a_result_survives_a_named_one(
//   CHECK-NOT:   #Named
func.func @tag_of_a_result_survives_a_named_one(%b: !B, %t: !T) -> (!Int, !Auto) {
  %named = rf.derive_dim add %t, 1 : !T -> !rf.dim<#Named>
  %auto = rf.derive_dim add %t, 1 : !T -> !rf.dim<#Auto>
  %0 = rf.dim_extent %named : !rf.dim<#Named> -> !Int
  %1 = rf.iota %auto : !Auto
  return %0, %1 : !Int, !Auto
}

// Merging would turn the outer product into an elementwise one. The lengths are still shared.
// CHECK-LABEL: func @tags_that_meet_in_a_type_stay(
//  CHECK-NEXT:   %[[FIRST:.+]] = rf.derive_dim add %arg1, 1 {{.*}} -> !rf.dim<#Named>
//  CHECK-NEXT:   rf.derive_dim mul %[[FIRST]], 1 {{.*}} -> !rf.dim<#Auto>
//       CHECK:   rf.combine mul {{.*}} -> !rf.tensor<[#Named, #Auto], i32>
func.func @tags_that_meet_in_a_type_stay(%b: !B, %t: !T) -> !rf.tensor<[#Named, #Auto], i32> {
  %named = rf.derive_dim add %t, 1 : !T -> !rf.dim<#Named>
  %auto = rf.derive_dim add 1, %t : !T -> !rf.dim<#Auto>
  %0 = rf.iota %named : !Named
  %1 = rf.iota %auto : !Auto
  %2 = rf.combine mul %0, %1 : !Named, !Auto -> !rf.tensor<[#Named, #Auto], i32>
  return %2 : !rf.tensor<[#Named, #Auto], i32>
}

// CHECK-LABEL: func @tags_that_meet_only_in_an_op_stay(
//       CHECK:   rf.scatter max {{.*}} over [#T] into [#Auto]
func.func @tags_that_meet_only_in_an_op_stay(%x: !Times, %b: !B, %t: !T) -> !Auto {
  %auto = rf.derive_dim add %t, 0 : !T -> !rf.dim<#Auto>
  %0 = rf.scatter max %x at %x over [#T] into [#Auto](%auto) : !Times, !Times -> !Auto
  return %0 : !Auto
}

// CHECK-LABEL: func @tags_that_meet_in_a_shape_stay(
//       CHECK:   rf.num_elements [#T, #Auto]
func.func @tags_that_meet_in_a_shape_stay(%b: !B, %t: !T) -> !rf.tensor<[#B], i64> {
  %auto = rf.derive_dim add %t, 0 : !T -> !rf.dim<#Auto>
  %0 = rf.num_elements [#T, #Auto](%t, %auto) : !rf.tensor<[#B], i64>
  return %0 : !rf.tensor<[#B], i64>
}

// With B for Copy, T would end at its lengths instead of its extent.
// CHECK-LABEL: func @copy_of_a_per_dim_stays(
//  CHECK-SAME:   -> !rf.tensor<[#Copy, #T], i32>
#Copy = #rf.dim<"Copy", auto>
func.func @copy_of_a_per_dim_stays(%x: !Times, %b: !B, %t: !T) -> !rf.tensor<[#Copy, #T], i32> {
  %copy = rf.derive_dim add %b, 0 : !B -> !rf.dim<#Copy>
  %0 = rf.expand_dims %x by [#Copy](%copy) : !Times -> !rf.tensor<[#Copy, #T], i32>
  return %0 : !rf.tensor<[#Copy, #T], i32>
}

// CHECK-LABEL: func @merging_reaches_per_dims(
//       CHECK:   rf.bind_dim {{.*}} : !rf.tensor<[#T], i32> -> !rf.dim<#History>
#History = #rf.dim<"History", per [#Auto]>
func.func @merging_reaches_per_dims(%b: !B, %t: !T) -> !Int {
  %auto = rf.derive_dim add %t, 0 : !T -> !rf.dim<#Auto>
  %0 = rf.iota %auto : !Auto
  %history = rf.bind_dim %0 : !Auto -> !rf.dim<#History>
  %1 = rf.dim_extent %history : !rf.dim<#History> -> !Int
  return %1 : !Int
}

// CHECK-LABEL: func @declared_dims_of_one_size_stay(
//  CHECK-NEXT:   rf.static_dim : !rf.dim<#F>
//  CHECK-NEXT:   rf.static_dim : !rf.dim<#G>
func.func @declared_dims_of_one_size_stay() -> (!Int, !Int) {
  %f = rf.static_dim : !rf.dim<#F>
  %g = rf.static_dim : !rf.dim<#G>
  %0 = rf.dim_size %f : !rf.dim<#F> -> !Int
  %1 = rf.dim_size %g : !rf.dim<#G> -> !Int
  return %0, %1 : !Int, !Int
}

// CHECK-LABEL: func @dims_of_two_inputs_stay(
//  CHECK-SAME:   %arg0: !rf.tensor<[#F], i32>, %arg1: !rf.tensor<[#G], i32>
func.func @dims_of_two_inputs_stay(%x: !rf.tensor<[#F], i32>, %y: !rf.tensor<[#G], i32>) -> !Int {
  %f = rf.static_dim : !rf.dim<#F>
  %g = rf.derive_dim mul %f, 1 : !rf.dim<#F> -> !rf.dim<#G>
  %0 = rf.dim_size %g : !rf.dim<#G> -> !Int
  return %0 : !Int
}

// CHECK-LABEL: func @dims_bound_to_one_tensor_merge(
//  CHECK-SAME:   -> (!rf.tensor<[#Named], i32>, !rf.tensor<[#Named], i32>)
func.func @dims_bound_to_one_tensor_merge(%lengths: !Lengths, %b: !B) -> (!Named, !Auto) {
  %named = rf.bind_dim %lengths : !Lengths -> !rf.dim<#Named>
  %auto = rf.bind_dim %lengths : !Lengths -> !rf.dim<#Auto>
  %0 = rf.iota %named : !Named
  %1 = rf.iota %auto : !Auto
  return %0, %1 : !Named, !Auto
}

// Both are always 4, but only one has lengths over the batch.
// CHECK-LABEL: func @ragged_constant_is_not_a_static_dim(
//  CHECK-SAME:   -> (!rf.tensor<[#Named], i32>, !rf.tensor<[], i32>)
func.func @ragged_constant_is_not_a_static_dim(%b: !B, %t: !T) -> (!Named, !Int) {
  %f = rf.static_dim : !rf.dim<#F>
  %zero = rf.derive_dim mul %t, 0 : !T -> !rf.dim<#Auto>
  %four = rf.derive_dim add %zero, %f : !rf.dim<#Auto>, !rf.dim<#F> -> !rf.dim<#Named>
  %0 = rf.iota %four : !Named
  %1 = rf.dim_size %f : !rf.dim<#F> -> !Int
  return %0, %1 : !Named, !Int
}

// CHECK-LABEL: func @static_dim_represents_before_a_generated_ragged_one(
//       CHECK:   rf.derive_dim mul {{.*}} from #F
func.func @static_dim_represents_before_a_generated_ragged_one(%b: !B, %auto: !rf.dim<#Auto>) -> !Named {
  %f = rf.static_dim : !rf.dim<#F>
  %named = rf.derive_dim mul %auto, %f : !rf.dim<#Auto>, !rf.dim<#F> -> !rf.dim<#Named>
  %0 = rf.iota %named : !Named
  return %0 : !Named
}
