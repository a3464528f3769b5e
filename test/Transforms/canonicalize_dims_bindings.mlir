// RUN: rf-opt %s --rf-canonicalize-dims --rf-expand-derived-dims | FileCheck %s --implicit-check-not=rf.bind_dim
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#S = #rf.dim<"S", per [#B]>
#U = #rf.dim<"U", per [#B]>
#H1 = #rf.dim<"H1", per [#T]>
#H2 = #rf.dim<"H2", per [#S]>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!Lengths = !rf.tensor<[#B], i32>

// The second history is the first only once S has become T.
// CHECK-LABEL: func @equal_lengths_are_bound_once(
//       CHECK:   rf.bind_dim {{.*}} -> !rf.dim<#H1>
//       CHECK:   return {{.*}} : !rf.tensor<[#H1], f32>, !rf.tensor<[#H1], i64>
func.func @equal_lengths_are_bound_once(%b: !B, %t: !T) -> (!rf.tensor<[#H1], f32>, !rf.tensor<[#H2], i64>) {
  %n = rf.dim_size %t : !T -> !Lengths
  %s = rf.bind_dim %n : !Lengths -> !rf.dim<#S>
  %i = rf.iota %t : !rf.tensor<[#T], i32>
  %j = rf.iota %s : !rf.tensor<[#S], i32>
  %h1 = rf.bind_dim %i : !rf.tensor<[#T], i32> -> !rf.dim<#H1>
  %h2 = rf.bind_dim %j : !rf.tensor<[#S], i32> -> !rf.dim<#H2>
  %0 = rf.iota %h1 : !rf.tensor<[#H1], f32>
  %1 = rf.iota %h2 : !rf.tensor<[#H2], i64>
  return %0, %1 : !rf.tensor<[#H1], f32>, !rf.tensor<[#H2], i64>
}

//   CHECK-LABEL: func @dims_that_meet_stay_two(
// CHECK-COUNT-2:   rf.bind_dim
//         CHECK:   rf.combine add {{.*}} -> !rf.tensor<[#S, #U], f32>
func.func @dims_that_meet_stay_two(%n: !Lengths, %b: !B) -> !rf.tensor<[#S, #U], f32> {
  %s = rf.bind_dim %n : !Lengths -> !rf.dim<#S>
  %u = rf.bind_dim %n : !Lengths -> !rf.dim<#U>
  %i = rf.iota %s : !rf.tensor<[#S], f32>
  %j = rf.iota %u : !rf.tensor<[#U], f32>
  %0 = rf.combine add %i, %j : !rf.tensor<[#S], f32>, !rf.tensor<[#U], f32> -> !rf.tensor<[#S, #U], f32>
  return %0 : !rf.tensor<[#S, #U], f32>
}
