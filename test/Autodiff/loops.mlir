// RUN: rf-opt %s --split-input-file --verify-diagnostics --rf-to-core | FileCheck %s
#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#H = #rf.dim<"hidden", 16>
#G = #rf.dim<"gates", 64>
!Frames = !rf.tensor<[#B, #T, #H], f32>
!State = !rf.tensor<[#B, #H], f32>
!Weights = !rf.tensor<[#G, #H], f32>

// The backward loop has one matmul: that of the forward step is recorded, and the gradient of the
// weights is one product over all frames.
// CHECK-LABEL: func @lstm(
//       CHECK:   rf.while
//       CHECK:     rf.matmul {{.*}} over [#hidden]
//       CHECK:     rf.yield
//       CHECK:   rf.while
//   CHECK-NOT:     rf.matmul
//       CHECK:     rf.matmul {{.*}} over [#gates]
//   CHECK-NOT:     rf.matmul
//   CHECK-NOT:     #time, #
//       CHECK:     rf.yield
//       CHECK:   rf.matmul {{.*}} over [#time, #batch]
//   CHECK-NOT:   rf.bucketize
func.func @lstm(%b: !rf.dim<#B>, %t: !rf.dim<#T>, %x: !Frames, %start: !State, %ff: !Weights,
                %rec: !Weights) -> (!Frames, !Weights) {
  %y, %h, %c = rf.lstm %x, %start, %start, %ff, %rec along [#T] channels [#H, #H]
      : !Frames, !State, !State, !Weights, !Weights -> !Frames, !State
  %dx, %drec = rf.gradient %y wrt %x, %rec : !Frames -> !Frames, !Weights
  return %dx, %drec : !Frames, !Weights
}

// -----

#F = #rf.dim<"feature", 4>
!Row = !rf.tensor<[#F], f32>
!Flag = !rf.tensor<[], i1>

// CHECK-LABEL: func @a_branch_records_nothing_and_checks_once(
//       CHECK:   rf.assert
//   CHECK-NOT:   rf.{{assert|append}}
func.func @a_branch_records_nothing_and_checks_once(%x: !Row, %taken: !Flag, %ok: !Flag) -> !Row {
  %y = rf.if %taken : !Flag -> !Row {
    rf.assert %ok, ["not so"] : !Flag
    %sine = rf.activation sin %x : !Row -> !Row
    rf.yield %sine : !Row
  } else {
    rf.yield %x : !Row
  }
  %dx = rf.gradient %y wrt %x : !Row -> !Row
  return %dx : !Row
}

// -----

#a = #rf.dim<"a", 1>
#b = #rf.dim<"b", 1>
#c = #rf.dim<"c", 1>
#d = #rf.dim<"d", 1>
#e = #rf.dim<"e", 1>
#f = #rf.dim<"f", 1>
#g = #rf.dim<"g", 1>
#h = #rf.dim<"h", 1>
#i = #rf.dim<"i", 1>
#j = #rf.dim<"j", 1>
#k = #rf.dim<"k", 1>
#l = #rf.dim<"l", 1>
#m = #rf.dim<"m", 1>
#n = #rf.dim<"n", 1>
#o = #rf.dim<"o", 1>
!Wide = !rf.tensor<[#a, #b, #c, #d, #e, #f, #g, #h, #i, #j, #k, #l, #m, #n, #o], f32>
!Flag = !rf.tensor<[], i1>

func.func @too_many_dims(%x: !Wide, %again: !Flag) -> !Wide {
  // expected-error-re @below {{cannot differentiate a loop with a tensor over {{.*}}: the limit is 14 dims}}
  %y = rf.while %again, %x : !Flag, !Wide -> !Wide {
  ^bb0(%old: !Wide):
    %new = rf.activation sin %old : !Wide -> !Wide
    rf.yield %again, %new : !Flag, !Wide
  }
  %dx = rf.gradient %y wrt %x : !Wide -> !Wide
  return %dx : !Wide
}
