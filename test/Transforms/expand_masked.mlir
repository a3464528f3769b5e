// RUN: rf-opt %s --rf-to-core --verify-diagnostics | FileCheck %s
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#N = #rf.dim<"selected">
#F = #rf.dim<"feature", 4>
!frames = !rf.tensor<[#B, #T, #F], f32>
!list = !rf.tensor<[#N, #F], f32>
!mask = !rf.tensor<[#B, #T], i1>

// CHECK-LABEL: func @select_sorts_only_the_mask(
//  CHECK-SAME:   %[[X:[^:]+]]: {{[^%]*}}%[[MASK:[^:]+]]:
//       CHECK:   rf.sort descending %[[MASK]] along [#batch, #time] into [#selected]
//       CHECK:   rf.gather %[[X]] at {{.*}} along [#batch, #time]
func.func @select_sorts_only_the_mask(%x: !frames, %mask: !mask, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %n: !rf.dim<#N>) -> !list {
  %0 = rf.masked_select %x where %mask along [#B, #T] into [#N](%n) : !frames, !mask -> !list
  return %0 : !list
}

// CHECK-LABEL: func @scatter_counts_per_dim_without_length_tests(
//   CHECK-NOT:   rf.compare less %
//       CHECK:   rf.cumsum %{{.*}} over [#time]
//       CHECK:   rf.cumsum %{{.*}} over [#batch]
//       CHECK:   rf.assert
//       CHECK:   rf.gather %{{.*}} along [#selected]
func.func @scatter_counts_per_dim_without_length_tests(%x: !list, %mask: !mask, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %n: !rf.dim<#N>) -> !frames {
  %0 = rf.masked_scatter %x where %mask along [#N] into [#B, #T] : !list, !mask -> !frames
  return %0 : !frames
}
