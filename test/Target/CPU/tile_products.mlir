// RUN: rf-opt %s --rf-cpu-tile-products=vector-bits=512 | FileCheck %s
// RUN: rf-opt %s --rf-cpu-tile-products=vector-bits=256 | FileCheck %s --check-prefix=NARROW
!Flat = memref<?xf32>
!Rows = memref<?x?xf32, strided<[100, 1]>>
!Columns = memref<?x?xf32, strided<[1, 200]>>
!Sparse = memref<?x?xf32, strided<[100, 2]>>

// CHECK-LABEL: func @a_fill_becomes_a_flag(
//   CHECK-NOT:   linalg.
//       CHECK:   %[[FIRST:.+]] = arith.constant true
//       CHECK:   call @rf_multiply_f32({{.*}}, %[[FIRST]], {{.*}})
//       CHECK:   %[[NEXT:.+]] = arith.constant false
//       CHECK:   call @rf_multiply_f32({{.*}}, %[[NEXT]], {{.*}})
//       CHECK:   call @rf_transpose_f32(
func.func @a_fill_becomes_a_flag(%x: !Flat, %y: !Flat, %n: index) {
  %zero = arith.constant 0.0 : f32
  %a = memref.reinterpret_cast %x to offset: [0], sizes: [%n, %n], strides: [100, 1] : !Flat to !Rows
  %c = memref.reinterpret_cast %y to offset: [0], sizes: [%n, %n], strides: [100, 1] : !Flat to !Rows
  linalg.fill ins(%zero : f32) outs(%c : !Rows)
  linalg.matmul ins(%a, %a : !Rows, !Rows) outs(%c : !Rows)
  linalg.matmul ins(%a, %a : !Rows, !Rows) outs(%c : !Rows)
  linalg.transpose ins(%a : !Rows) outs(%c : !Rows) permutation = [1, 0]
  return
}

// CHECK-LABEL: func @a_transposed_left_side_and_a_fill_in_a_branch(
//  CHECK-SAME:   %[[FIRST:[^:]+]]: i1
//   CHECK-NOT:   linalg.
//       CHECK:   %[[STEP:.+]] = arith.constant 200
//       CHECK:   call @rf_multiply_f32({{.*}}, %[[FIRST]], %[[STEP]], {{.*}})
func.func @a_transposed_left_side_and_a_fill_in_a_branch(%first: i1, %x: !Flat, %y: !Flat, %n: index) {
  %zero = arith.constant 0.0 : f32
  %a = memref.reinterpret_cast %x to offset: [0], sizes: [%n, %n], strides: [1, 200] : !Flat to !Columns
  %b = memref.reinterpret_cast %x to offset: [0], sizes: [%n, %n], strides: [100, 1] : !Flat to !Rows
  %c = memref.reinterpret_cast %y to offset: [0], sizes: [%n, %n], strides: [100, 1] : !Flat to !Rows
  scf.if %first {
    linalg.fill ins(%zero : f32) outs(%c : !Rows)
  }
  linalg.matmul ins(%a, %b : !Columns, !Rows) outs(%c : !Rows)
  return
}

// CHECK-LABEL: func @rows_with_gaps_stay(
//       CHECK:   linalg.matmul
func.func @rows_with_gaps_stay(%x: !Flat, %y: !Flat, %n: index) {
  %a = memref.reinterpret_cast %x to offset: [0], sizes: [%n, %n], strides: [100, 2] : !Flat to !Sparse
  %c = memref.reinterpret_cast %y to offset: [0], sizes: [%n, %n], strides: [100, 1] : !Flat to !Rows
  linalg.matmul ins(%a, %a : !Sparse, !Sparse) outs(%c : !Rows)
  return
}

//    CHECK-LABEL: func private @rf_tile_f32_6x64(
//          CHECK:   %[[SIZE:.*]] = memref.dim %[[AHEAD:.*]], %c0
//     CHECK-NEXT:   %[[ROOM:.*]] = arith.subi %[[SIZE]]
//          CHECK:   %[[SOME:.*]] = arith.maxsi %[[ROOM]]
//     CHECK-NEXT:   %[[LIMIT:.*]] = arith.minsi %{{.*}}, %[[SOME]]
//          CHECK:   arith.minsi %{{.*}}, %[[LIMIT]]
//          CHECK:   memref.prefetch %[[AHEAD]]{{.*}} read
// CHECK-COUNT-24:   vector.fma {{.*}} : vector<16xf32>
//     CHECK-NEXT:   scf.yield
//    NARROW-LABEL: func private @rf_tile_f32_6x16(
// NARROW-COUNT-12:   vector.fma {{.*}} : vector<8xf32>
//     NARROW-NEXT:   scf.yield
