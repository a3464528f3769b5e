// RUN: rf-opt %s --rf-to-core --rf-form-kernels | FileCheck %s
#F = #rf.dim<"feature", 512>
!row = !rf.tensor<[#F], f32>
!number = !rf.tensor<[], f32>

// CHECK-LABEL: func @noise_is_never_stored(
//   CHECK-NOT:   rf.keep {{.*}}#feature
//       CHECK:   rf.combine hash {{.*}}#feature
//   CHECK-NOT:   rf.keep
//       CHECK:   rf.combine add %arg0
//  CHECK-NEXT:   rf.keep
func.func @noise_is_never_stored(%x: !row, %mean: !number, %stddev: !number, %key: !rf.tensor<[], i64>) -> !row {
  %noise = rf.random normal(%mean, %stddev) key %key over [#F] : !number, !number, !rf.tensor<[], i64> -> !row
  %0 = rf.combine add %x, %noise : !row, !row -> !row
  return %0 : !row
}
