// RUN: rf-opt %s --rf-differentiate --verify-diagnostics
!X = !rf.tensor<[], f32>
!Flag = !rf.tensor<[], i1>

func.func @no_way_back_into_earlier_iterations(%x: !X, %ok: !Flag) -> !X {
  %0 = rf.while %ok, %x : !Flag, !X -> !X {
  ^bb0(%carried: !X):
    %y = rf.combine mul %carried, %x : !X, !X -> !X
    // expected-error @below {{this gradient is in a loop, but its source also reaches it through what the loop carries; take it after the loop}}
    %1 = rf.gradient %y wrt %x : !X -> !X
    %again = rf.compare less %1, %y : !X, !X -> !Flag
    rf.yield %again, %1 : !Flag, !X
  }
  return %0 : !X
}
