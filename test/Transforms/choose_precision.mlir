// RUN: rf-opt %s --split-input-file --rf-choose-precision --mlir-print-local-scope | FileCheck %s
// RUN: rf-opt %s --split-input-file --rf-choose-precision --rf-arrange-products --rf-form-kernels \
// RUN:   --mlir-print-local-scope | FileCheck %s --check-prefix=KERNELS
#T = #rf.dim<"T">
#F = #rf.dim<"F", 32>
#G = #rf.dim<"G", 64>
#Few = #rf.dim<"few", 8>
!X = !rf.tensor<[#T, #F], f32>
!W = !rf.tensor<[#F, #G], f32>
!V = !rf.tensor<[#G, #Few], f32>
!U = !rf.tensor<[#Few, #G], f32>
!Y = !rf.tensor<[#T, #G], f32>
!Z = !rf.tensor<[#T, #Few], f32>

module attributes {rf.precision = "bf16"} {
// CHECK-LABEL: func @a_hidden_layer_is_stored_in_bf16(
//       CHECK:   rf.matmul {{.*}} bf16>, {{.*}} bf16> -> {{.*}} f32>
//  CHECK-NEXT:   rf.activation tanh {{.*}} -> {{.*}} f32>
//  CHECK-NEXT:   rf.cast {{.*}} -> {{.*}} bf16>
//  CHECK-NEXT:   rf.matmul {{.*}} bf16>, {{.*}} bf16> -> {{.*}} f32>
// KERNELS-LABEL: func @a_hidden_layer_is_stored_in_bf16(
//       KERNELS:   } -> {{.*}}"tile", 1{{.*}}"word", 16{{.*}}"lane", 64{{.*}}"part", 2{{.*}}>], bf16>
//       KERNELS:     rf.activation tanh
//   KERNELS-NOT:   rf.kernel
//       KERNELS:   } -> !rf.tensor<[#rf.dim<"T">, #rf.dim<"G", 64>], bf16>{{$}}
func.func @a_hidden_layer_is_stored_in_bf16(%x: !X, %w: !W {rf.weight}, %v: !V {rf.weight}, %t: !rf.dim<#T>) -> !Z {
  %0 = rf.matmul %x, %w over [#F] : !X, !W -> !Y
  %1 = rf.activation tanh %0 : !Y -> !Y
  %2 = rf.matmul %1, %v over [#G] : !Y, !V -> !Z
  return %2 : !Z
}

// CHECK-LABEL: func @short_sums_and_those_under_a_logarithm_stay(
//   CHECK-NOT:   bf16
//       CHECK:   return
func.func @short_sums_and_those_under_a_logarithm_stay(%x: !X, %z: !Z, %w: !W {rf.weight}, %u: !U {rf.weight}, %t: !rf.dim<#T>) -> (!Y, !Y) {
  %0 = rf.matmul %z, %u over [#Few] : !Z, !U -> !Y
  %1 = rf.matmul %x, %w over [#F] : !X, !W -> !Y
  %2 = rf.activation abs %1 : !Y -> !Y
  %3 = rf.activation log %2 : !Y -> !Y
  return %0, %3 : !Y, !Y
}
}

// -----
#T = #rf.dim<"T">
#F = #rf.dim<"F", 32>
#G = #rf.dim<"G", 64>
!X = !rf.tensor<[#T, #F], f32>
!W = !rf.tensor<[#F, #G], f32>
!Y = !rf.tensor<[#T, #G], f32>

module attributes {rf.precision = "int8"} {
// CHECK-LABEL: func @rows_are_quantized_where_they_are_made(
//       CHECK:   rf.matmul {{.*}} ui8>, {{.*}} i8> -> {{.*}} i32>
//       CHECK:   rf.matmul {{.*}} bf16>, {{.*}} bf16> -> {{.*}} f32>
// KERNELS-LABEL: func @rows_are_quantized_where_they_are_made(
//       KERNELS:     rf.activation tanh
//   KERNELS-NOT:   rf.kernel
//       KERNELS:   } -> {{.*}} ui8>
//       KERNELS:   } -> {{.*}}"word", 8{{.*}}"part", 4{{.*}}>], i8>
func.func @rows_are_quantized_where_they_are_made(%x: !X, %w: !W {rf.weight}, %t: !rf.dim<#T>) -> !W {
  %0 = rf.activation tanh %x : !X -> !X
  %1 = rf.matmul %w, %0 over [#F] : !W, !X -> !Y
  %2 = rf.matmul %x, %1 over [#T] : !X, !Y -> !W
  return %2 : !W
}

// CHECK-LABEL: func @weights_are_quantized_one_after_the_other(
//       CHECK:   rf.activation abs %arg1
//       CHECK:   rf.matmul
//       CHECK:   rf.activation abs %arg2
//       CHECK:   rf.matmul
func.func @weights_are_quantized_one_after_the_other(%x: !X, %w: !W {rf.weight}, %v: !W {rf.weight}, %t: !rf.dim<#T>) -> !X {
  %0 = rf.matmul %x, %w over [#F] : !X, !W -> !Y
  %1 = rf.matmul %0, %v over [#G] : !Y, !W -> !X
  return %1 : !X
}
}
