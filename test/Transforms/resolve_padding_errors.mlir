// RUN: rf-opt %s --rf-resolve-padding --split-input-file --verify-diagnostics
#T = #rf.dim<"T", 5>
#V = #rf.dim<"V", 3>
#M = #rf.dim<"M", per [#V]>
!Index = !rf.tensor<[#T], i32>
!Members = !rf.tensor<[#V, #M], i32>
func.func @members_have_no_padding(%i: !Index) -> !rf.tensor<[#V], i32> {
  %m, %where = rf.bucketize %i over [#T] into [#V] : !Index -> !rf.dim<#M>, !Members
  // expected-error @+1 {{cannot read the padding of "M", which rf.bucketize binds}}
  %0 = rf.reduce min %where over [#M] unmasked : !Members -> !rf.tensor<[#V], i32>
  return %0 : !rf.tensor<[#V], i32>
}

func.func @views_come_first(%i: !Index) -> !rf.tensor<[#V], i32> {
  // expected-error @+1 {{is not a gather yet; run --rf-expand-views first}}
  %0 = rf.slice %i along [#T] into [#V] : !Index -> !rf.tensor<[#V], i32>
  return %0 : !rf.tensor<[#V], i32>
}

// -----

#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#P = #rf.dim<"prefix", per [#B]>
#Q = #rf.dim<"all", per [#B]>
!C = !rf.tensor<[], i1>
func.func @padding_of_changing_lengths(%c: !C, %x: !rf.tensor<[#B, #T], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#B], f32> {
  %q, %y = rf.while %c, %t, %x : !C, !rf.dim<#T>, !rf.tensor<[#B, #T], f32> -> !rf.dim<#Q>, !rf.tensor<[#B, #Q], f32> {
  ^bb0(%p: !rf.dim<#P>, %a: !rf.tensor<[#B, #P], f32>):
    rf.yield %c, %p, %a : !C, !rf.dim<#P>, !rf.tensor<[#B, #P], f32>
  }
  // expected-remark @below {{so that padding is computed}}
  // expected-error @below {{reads the padding of ["all"], but a loop or a branch that changes lengths keeps no padding}}
  %sum = rf.reduce sum %y over [#Q] unmasked : !rf.tensor<[#B, #Q], f32> -> !rf.tensor<[#B], f32>
  return %sum : !rf.tensor<[#B], f32>
}
