// RUN: rf-opt %s --rf-cpu-expand-math=libmvec-bits=256 | FileCheck %s --check-prefixes=CHECK,VECTOR
// RUN: rf-opt %s --rf-cpu-expand-math | FileCheck %s --check-prefixes=CHECK,SCALAR

// CHECK-LABEL: func @f32_functions_are_polynomials(
//   CHECK-NOT:   {{call|math.(exp|log|tanh|erf)}}
//       CHECK:   return
func.func @f32_functions_are_polynomials(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.exp %x : vector<8xf32>
  %1 = math.log %0 : vector<8xf32>
  %2 = math.expm1 %1 : vector<8xf32>
  %3 = math.log1p %2 : vector<8xf32>
  %4 = math.tanh %3 : vector<8xf32>
  %5 = math.erf %4 : vector<8xf32>
  return %5 : vector<8xf32>
}

// CHECK-LABEL: func @others_call_the_c_library(
// VECTOR-COUNT-2: call @_ZGVdN4v_exp(
// SCALAR-COUNT-8: call @exp(
//   CHECK-NOT:   call
//       CHECK:   return
func.func @others_call_the_c_library(%x: vector<8xf64>) -> vector<8xf64> {
  %0 = math.exp %x : vector<8xf64>
  return %0 : vector<8xf64>
}
