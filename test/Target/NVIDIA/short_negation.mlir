// ptxas does not wrap the results of neg.s16 and abs.s16 when they are widened.
// RUN: rf-translate %s --target=cuda --emit=ptx | FileCheck %s --implicit-check-not='{{(neg|abs).s16}}'
// RUN: %check_execution %s
!Short = !rf.tensor<[], i16>
!Long = !rf.tensor<[], i64>

// CHECK-DAG: mul.lo.s16 {{.*}}, -1;
// CHECK-DAG: abs.s32 wide, wide;

// GIVEN: %x=-32768
// GIVES: %negated = -32768
// GIVES: %absolute = -32768
func.func @main(%x: !Short) -> (!Long, !Long) {
  %0 = rf.activation neg %x : !Short -> !Short
  %1 = rf.activation abs %x : !Short -> !Short
  %negated = rf.cast %0 : !Short -> !Long
  %absolute = rf.cast %1 : !Short -> !Long
  return %negated, %absolute : !Long, !Long
}
