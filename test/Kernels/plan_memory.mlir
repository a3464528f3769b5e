// RUN: rf-opt %s --rf-form-kernels --rf-plan-memory | FileCheck %s
// RUN: rf-opt %s --rf-form-kernels --rf-plan-memory=reuse=false | FileCheck %s --check-prefix=APART
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 512>
!B = !rf.dim<#B>
!T = !rf.dim<#T>
!BTF = !rf.tensor<[#B, #T, #F], f32>
!BT = !rf.tensor<[#B, #T], f32>
!BF = !rf.tensor<[#B, #F], f32>

// Each reduction is a kernel that reads the one before, so two slots take turns. The widest tensor
// is the first to get one.
// CHECK: slots = array<i64: 1>
// CHECK: slots = array<i64: 0>
// CHECK: slots = array<i64: 1>
// CHECK: slots = array<i64: -1>
// APART: slots = array<i64: 0>
// APART: slots = array<i64: 1>
// APART: slots = array<i64: 2>
// APART: slots = array<i64: -1>
func.func @chain(%x: !BTF, %b: !B, %t: !T) -> !BF {
  %0 = rf.reduce sum %x over [#F] : !BTF -> !BT
  %1 = rf.combine mul %x, %0 : !BTF, !BT -> !BTF
  %2 = rf.reduce sum %1 over [#T] : !BTF -> !BF
  %3 = rf.combine mul %x, %2 : !BTF, !BF -> !BTF
  %4 = rf.reduce sum %3 over [#F] : !BTF -> !BT
  %5 = rf.combine mul %x, %4 : !BTF, !BT -> !BTF
  %6 = rf.reduce sum %5 over [#T] : !BTF -> !BF
  return %6 : !BF
}
