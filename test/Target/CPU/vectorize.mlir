// RUN: rf-opt %s --rf-cpu-vectorize=vector-bits=256 | FileCheck %s --implicit-check-not=linalg.
#each = affine_map<(i) -> (i)>
#none = affine_map<(i) -> ()>
#both = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>
!Flat = memref<?xf32>
!Rows = memref<?x64xf32, strided<[64, 1]>>

// CHECK-LABEL: func @wide_then_narrow_then_masked(
//       CHECK:   scf.for
//       CHECK:     arith.negf %{{.+}} : vector<32xf32>
//       CHECK:   scf.for
//       CHECK:     arith.negf %{{.+}} : vector<8xf32>
//       CHECK:   scf.if
//       CHECK:     vector.maskedload
//       CHECK:     vector.maskedstore
func.func @wide_then_narrow_then_masked(%x: !Flat, %y: !Flat) {
  linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : !Flat) outs(%y : !Flat) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.negf %in : f32
    linalg.yield %0 : f32
  }
  return
}

// CHECK-LABEL: func @sum_stays_in_registers(
//       CHECK:   scf.for {{.*}} -> (vector<32xf32>)
//   CHECK-NOT:     store
//       CHECK:   scf.for {{.*}} -> (vector<8xf32>)
//   CHECK-NOT:     store
//       CHECK:   vector.extract
//       CHECK:   memref.store
func.func @sum_stays_in_registers(%x: !Flat, %y: !Flat) {
  %sum = memref.reinterpret_cast %y to offset: [0], sizes: [], strides: [] : !Flat to memref<f32>
  linalg.generic {indexing_maps = [#each, #none], iterator_types = ["reduction"]}
      ins(%x : !Flat) outs(%sum : memref<f32>) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.addf %out, %in : f32
    linalg.yield %0 : f32
  }
  return
}

// CHECK-LABEL: func @outer_sum_takes_blocks_of_rows(
//       CHECK:   scf.for {{.*}} step %c8
//       CHECK:     scf.for {{.*}} step %c32
//       CHECK:       %[[BLOCK:.+]] = scf.for {{.*}} -> (vector<32xf32>)
//       CHECK:       arith.addf %[[BLOCK]]
//  CHECK-NEXT:       vector.store
//   CHECK-NOT:   masked
func.func @outer_sum_takes_blocks_of_rows(%x: !Flat, %y: memref<64xf32>, %n: index) {
  %rows = memref.reinterpret_cast %x to offset: [0], sizes: [%n, 64], strides: [64, 1] : !Flat to !Rows
  linalg.generic {indexing_maps = [#both, #column], iterator_types = ["reduction", "parallel"]}
      ins(%rows : !Rows) outs(%y : memref<64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.addf %out, %in : f32
    linalg.yield %0 : f32
  }
  return
}

// CHECK-LABEL: func @short_rows_become_one_loop(
//       CHECK:   arith.muli %{{.+}}, %c3
//       CHECK:   vector.store {{.*}} vector<32xf32>
func.func @short_rows_become_one_loop(%y: !Flat, %n: index, %value: f32) {
  %rows = memref.reinterpret_cast %y to offset: [0], sizes: [%n, 3], strides: [3, 1]
      : !Flat to memref<?x3xf32, strided<[3, 1]>>
  linalg.fill ins(%value : f32) outs(%rows : memref<?x3xf32, strided<[3, 1]>>)
  return
}

// CHECK-LABEL: func @guarded_load_runs_if_any_lane_needs_it(
//       CHECK:   %[[ANY:.+]] = vector.reduction <or>
//       CHECK:   scf.if %[[ANY]]
// CHECK-COUNT-8:   memref.load
//       CHECK:     vector.from_elements
func.func @guarded_load_runs_if_any_lane_needs_it(%table: !Flat, %i: memref<8xi32>, %y: memref<8xf32>, %n: index) {
  %zero = arith.constant 0.0 : f32
  linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%i : memref<8xi32>) outs(%y : memref<8xf32>) {
  ^bb0(%in: i32, %out: f32):
    %index = arith.index_cast %in : i32 to index
    %inside = arith.cmpi ult, %index, %n : index
    %0 = scf.if %inside -> f32 {
      %1 = memref.load %table[%index] : !Flat
      scf.yield %1 : f32
    } else {
      scf.yield %zero : f32
    }
    linalg.yield %0 : f32
  }
  return
}

// CHECK-LABEL: func @ordered_reduction_becomes_scalar_loops(
//   CHECK-NOT:   vector
//       CHECK:   arith.subf %{{.+}} : f32
func.func @ordered_reduction_becomes_scalar_loops(%x: !Flat, %y: memref<f32>) {
  linalg.generic {indexing_maps = [#each, #none], iterator_types = ["reduction"]}
      ins(%x : !Flat) outs(%y : memref<f32>) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.subf %in, %out : f32
    linalg.yield %0 : f32
  }
  return
}
