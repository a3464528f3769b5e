// RUN: rf-opt %s --rf-decompose --split-input-file --verify-diagnostics

#F = #rf.dim<"feature", 4>
func.func @padding_is_resolved_first(%x: !rf.tensor<[#F], f32>) {
  // expected-error @below {{reads padding; run --rf-resolve-padding first}}
  %0 = rf.softmax %x over [#F] unmasked : !rf.tensor<[#F], f32>
  return
}

// -----

#F = #rf.dim<"feature", 4>
!I = !rf.tensor<[#F], i32>
func.func @checks_are_inserted_first(%i: !I) {
  // expected-error @below {{checks its indices; run --rf-insert-checks first}}
  %0 = rf.scatter sum %i at %i over [#F] into [#F] : !I, !I -> !I
  return
}

// -----

#F = #rf.dim<"feature", 4>
!I = !rf.tensor<[#F], i32>
func.func @views_are_expanded_first(%i: !I) {
  // expected-error @below {{is not a gather yet; run --rf-expand-views first}}
  %0 = rf.slice %i along [#F] into [#F] : !I -> !I
  return
}

// -----

#F = #rf.dim<"feature", 4>
!I = !rf.tensor<[#F], i32>
func.func @gathers_are_masked_first(%i: !I) {
  // expected-error @below {{reads padding; run --rf-resolve-padding first}}
  %0 = rf.gather %i at %i along [#F] unmasked : !I, !I -> !I
  return
}
