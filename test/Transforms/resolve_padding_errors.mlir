// RUN: rf-opt %s --rf-resolve-padding --verify-diagnostics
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
