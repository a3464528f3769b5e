// RUN: rf-opt %s | rf-opt | FileCheck %s

// CHECK-DAG: #batch = #rf.dim<"batch", batch>
// CHECK-DAG: #time = #rf.dim<"time", per [#batch], spatial>
// CHECK-DAG: #feature = #rf.dim<"feature", 512, feature>
// CHECK-DAG: #feature1 = #rf.dim<"feature", 512, feature, id 1>
// CHECK-DAG: #history = #rf.dim<"history", per [#time], auto>
// CHECK-DAG: #time_4 = #rf.dim<"\E2\8C\88time/4\E2\8C\89", per [#batch, #time]>
// CHECK-DAG: #d2_F = #rf.dim<"2*F", 0>
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", spatial, per [#B]>
#F = #rf.dim<"feature", 512, feature>
#In = #rf.dim<"feature", id 1, feature, 512>
#H = #rf.dim<"history", auto, per [#T]>
#Odd = #rf.dim<"⌈time/4⌉", per [#B, #T]>
#Empty = #rf.dim<"2*F", 0, unspecified>

// CHECK-LABEL: func @properties_of_dims_come_in_any_order(
func.func @properties_of_dims_come_in_any_order(%f: !rf.dim<#F>, %h: !rf.dim<#Odd>, %e: !rf.dim<#Empty>) {
  return
}

// CHECK-LABEL: func private @element_types(
// CHECK-SAME: f16>, {{.*}}bf16>, {{.*}}f32>, {{.*}}f64>, {{.*}}i8>, {{.*}}ui8>, {{.*}}i16>, {{.*}}i64>, {{.*}}i1>, !rf.tensor<[#batch], i32, sparse #feature>)
func.func private @element_types(
    !rf.tensor<[], f16>, !rf.tensor<[], bf16>, !rf.tensor<[], f32>, !rf.tensor<[], f64>,
    !rf.tensor<[], i8>, !rf.tensor<[], ui8>, !rf.tensor<[], i16>, !rf.tensor<[], i64>,
    !rf.tensor<[], i1>, !rf.tensor<[#B], i32, sparse #F>)

// The weight has two axes of one size, which two tags tell apart.
// CHECK-LABEL: func @square_linear(
//  CHECK-SAME:   !rf.tensor<[#feature1, #feature], f32> {rf.name = "weight", rf.weight}
//       CHECK:   over [#feature1] : {{.*}} -> !rf.tensor<[#batch, #time, #feature], f32>
!Frames = !rf.tensor<[#B, #T, #F], f32>
!Products = !rf.tensor<[#B, #T, #In, #F], f32>
func.func @square_linear(%x: !Frames, %w: !rf.tensor<[#In, #F], f32> {rf.name = "weight", rf.weight},
                         %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Frames {
  %inputs = rf.iota : !rf.tensor<[#In], i32>
  %renamed = rf.gather %x at %inputs along [#F] : !Frames, !rf.tensor<[#In], i32> -> !rf.tensor<[#B, #T, #In], f32>
  %products = rf.combine mul %renamed, %w : !rf.tensor<[#B, #T, #In], f32>, !rf.tensor<[#In, #F], f32> -> !Products
  %y = rf.reduce sum %products over [#In] : !Products -> !Frames
  return %y : !Frames
}

// The history's lengths vary over the query position, which the keys lack.
// CHECK-LABEL: func @causal_attention(
//       CHECK:   rf.bind_dim {{.*}} -> !rf.dim<#history>
//       CHECK:   rf.gather {{.*}} -> !rf.tensor<[#batch, #history, #feature], f32>
//       CHECK:   rf.softmax {{.*}} over [#history] : !rf.tensor<[#batch, #time, #history], f32>
!Times = !rf.tensor<[#T], i32>
!Keys = !rf.tensor<[#B, #H, #F], f32>
!Energies = !rf.tensor<[#B, #T, #H], f32>
!Pairs = !rf.tensor<[#B, #T, #H, #F], f32>
func.func @causal_attention(%x: !Frames, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Frames {
  %times = rf.iota %t : !Times
  %one = rf.constant 1 : i32
  %seen = rf.combine add %times, %one : !Times, !rf.tensor<[], i32> -> !Times
  %h = rf.bind_dim %seen : !Times -> !rf.dim<#H>
  %past = rf.iota %h : !rf.tensor<[#H], i32>
  %keys = rf.gather %x at %past along [#T] : !Frames, !rf.tensor<[#H], i32> -> !Keys
  %products = rf.combine mul %x, %keys : !Frames, !Keys -> !Pairs
  %energies = rf.reduce sum %products over [#F] : !Pairs -> !Energies
  %weights = rf.softmax %energies over [#H] : !Energies
  %weighted = rf.combine mul %weights, %keys : !Energies, !Keys -> !Pairs
  %y = rf.reduce sum %weighted over [#H] : !Pairs -> !Frames
  return %y : !Frames
}
