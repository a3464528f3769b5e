// RUN: rf-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{expected a size, per, batch, spatial, feature, auto or id}}
#property_is_known = #rf.dim<"time", dynamic>

// -----

// expected-error @below {{dim "time" has both a static size and per dims}}
#static_dim_is_not_ragged = #rf.dim<"time", 4, per [#rf.dim<"batch">]>

// -----

// expected-error @below {{batch dim "batch" cannot vary over ["beam"]}}
#batch_is_not_ragged = #rf.dim<"batch", batch, per [#rf.dim<"beam">]>

// -----

#F = #rf.dim<"feature", 4>
// expected-error @below {{dim "feature" appears twice in ["feature", "feature"]}}
func.func private @tensor_has_a_tag_once(!rf.tensor<[#F, #F], f32>)

// -----

// expected-error @below {{dim "F-8" cannot be an axis: its size -2 is outside [0, 2^31)}}
func.func private @axis_is_not_negative(!rf.tensor<[#rf.dim<"F-8", -2>], f32>)

// -----

// expected-error @below {{unsupported element type 'ui32'; expected f16, bf16, f32, f64}}
func.func private @element_type_is_known(!rf.tensor<[], ui32>)

// -----

// expected-error @below {{a tensor of 'f32' cannot index "class"}}
func.func private @sparse_tensor_holds_integers(!rf.tensor<[], f32, sparse #rf.dim<"class", 3>>)
