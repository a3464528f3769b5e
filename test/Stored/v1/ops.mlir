// One function for each op.
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 3>
#H = #rf.dim<"heads", 2>
#D = #rf.dim<"per head", 2>
#G = #rf.dim<"gates", 8>
#K = #rf.dim<"taps", 3>
#N = #rf.dim<"count", per [#B]>
#M = #rf.dim<"members", per [#B, #V]>
#T4 = #rf.dim<"time/4", per [#B], auto>
#None = #rf.dim<"none", 0>
#Before = #rf.dim<"before">
#After = #rf.dim<"after">
#Steps = #rf.dim<"steps">
module attributes {rf.format_version = 1 : i64} {
func.func @example0(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[], i32>, !rf.tensor<[], i32>) {
%none = rf.static_dim : !rf.dim<#None>
%steps = rf.while %ok, %none : !rf.tensor<[], i1>, !rf.dim<#None> -> !rf.dim<#Steps> {
^bb0(%before: !rf.dim<#Before>):
  %after = rf.derive_dim add %before, 1 : !rf.dim<#Before> -> !rf.dim<#After>
  %again = rf.constant false
  rf.yield %again, %after : !rf.tensor<[], i1>, !rf.dim<#After>
}
%none_extent = rf.dim_extent %none : !rf.dim<#None> -> !rf.tensor<[], i32>
%steps_extent = rf.dim_extent %steps : !rf.dim<#Steps> -> !rf.tensor<[], i32>
return %none_extent, %steps_extent : !rf.tensor<[], i32>, !rf.tensor<[], i32>
}

func.func @example1(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B], i32>) {
%y = rf.if %ok : !rf.tensor<[], i1> -> !rf.tensor<[#B], i32> {
  rf.yield %counts : !rf.tensor<[#B], i32>
} else {
  %negated = rf.activation neg %counts : !rf.tensor<[#B], i32> -> !rf.tensor<[#B], i32>
  rf.yield %negated : !rf.tensor<[#B], i32>
}
return %y : !rf.tensor<[#B], i32>
}

func.func @example2(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[], i32>, !rf.tensor<[#B, #F], f32>, !rf.tensor<[#N, #B, #F], f32>) {
%longer = rf.derive_dim add %t, 1 : !rf.dim<#T> -> !rf.dim<#N>
%frame = rf.reduce sum %x over [#T] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #F], f32>
%y = rf.append %x, %frame along [#T] into [#N](%longer) : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #F], f32> -> !rf.tensor<[#N, #B, #F], f32>
%longer_extent = rf.dim_extent %longer : !rf.dim<#N> -> !rf.tensor<[], i32>
return %longer_extent, %frame, %y : !rf.tensor<[], i32>, !rf.tensor<[#B, #F], f32>, !rf.tensor<[#N, #B, #F], f32>
}

func.func @example3(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[], i32>) {
%f = rf.static_dim : !rf.dim<#F>
%f_extent = rf.dim_extent %f : !rf.dim<#F> -> !rf.tensor<[], i32>
return %f_extent : !rf.tensor<[], i32>
}

func.func @example4(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[], i32>) {
%t4 = rf.derive_dim ceildiv %t, 4 : !rf.dim<#T> -> !rf.dim<#T4>
%t4_extent = rf.dim_extent %t4 : !rf.dim<#T4> -> !rf.tensor<[], i32>
return %t4_extent : !rf.tensor<[], i32>
}

func.func @example5(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[], i32>) {
%n = rf.bind_dim %counts : !rf.tensor<[#B], i32> -> !rf.dim<#N>
%n_extent = rf.dim_extent %n : !rf.dim<#N> -> !rf.tensor<[], i32>
return %n_extent : !rf.tensor<[], i32>
}

func.func @example6(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B], i32>) {
%lengths = rf.dim_size %t : !rf.dim<#T> -> !rf.tensor<[#B], i32>
return %lengths : !rf.tensor<[#B], i32>
}

func.func @example7(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[], i32>) {
%longest = rf.dim_extent %t : !rf.dim<#T> -> !rf.tensor<[], i32>
return %longest : !rf.tensor<[], i32>
}

func.func @example8(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[], i64>) {
%frames = rf.num_elements [#B, #T](%b, %t) : !rf.tensor<[], i64>
return %frames : !rf.tensor<[], i64>
}

func.func @example9(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B], f32>) {
%factor = rf.masked_fraction [#T](%t) inverse : !rf.tensor<[#B], f32>
return %factor : !rf.tensor<[#B], f32>
}

func.func @example10(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[], f32>, !rf.tensor<[#F], i32>) {
%half = rf.constant 0.5 : f32
%list = rf.constant dense<[1, 2, 3, 4]> : tensor<4xi32> -> !rf.tensor<[#F], i32>
return %half, %list : !rf.tensor<[], f32>, !rf.tensor<[#F], i32>
}

func.func @example11(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#T], i32>) {
%positions = rf.iota %t : !rf.tensor<[#T], i32>
return %positions : !rf.tensor<[#T], i32>
}

func.func @example12(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T, #F], f32>) {
%y = rf.combine logaddexp %x, %x : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T, #F], f32>
return %y : !rf.tensor<[#B, #T, #F], f32>
}

func.func @example13(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B], i1>) {
%same = rf.compare equal %counts, %counts : !rf.tensor<[#B], i32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B], i1>
return %same : !rf.tensor<[#B], i1>
}

func.func @example14(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B], f32>) {
%y = rf.activation sqrt %counts : !rf.tensor<[#B], i32> -> !rf.tensor<[#B], f32>
return %y : !rf.tensor<[#B], f32>
}

func.func @example15(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B], i32>) {
%y = rf.where %ok, %counts, %counts : !rf.tensor<[], i1>, !rf.tensor<[#B], i32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B], i32>
return %y : !rf.tensor<[#B], i32>
}

func.func @example16(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B], i32>) {
%y = rf.clip %counts, %counts, %counts : !rf.tensor<[#B], i32>, !rf.tensor<[#B], i32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B], i32>
return %y : !rf.tensor<[#B], i32>
}

func.func @example17(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B], f16>) {
%y = rf.cast %counts : !rf.tensor<[#B], i32> -> !rf.tensor<[#B], f16>
return %y : !rf.tensor<[#B], f16>
}

func.func @example18(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T, #F], i32>) {
%y = rf.expand_dims %counts by [#T, #F](%t) : !rf.tensor<[#B], i32> -> !rf.tensor<[#B, #T, #F], i32>
return %y : !rf.tensor<[#B, #T, #F], i32>
}

func.func @example19(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#T, #B, #F], f32>) {
%y = rf.transpose %x : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#T, #B, #F], f32>
return %y : !rf.tensor<[#T, #B, #F], f32>
}

func.func @example20(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #F], f32>) {
%y = rf.activation tanh %x : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T, #F], f32>
%slope = rf.gradient %y wrt %x : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T, #F], f32>
return %y, %slope : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #F], f32>
}

func.func @example21(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T, #F], f32>) {
%watched = rf.watch %x : !rf.tensor<[#B, #T, #F], f32>
return %watched : !rf.tensor<[#B, #T, #F], f32>
}

func.func @example22(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T, #F], f32>) {
%fixed = rf.stop_gradient %x : !rf.tensor<[#B, #T, #F], f32>
return %fixed : !rf.tensor<[#B, #T, #F], f32>
}

func.func @example23(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[], f32>, !rf.tensor<[#B, #T, #F], f32>) {
%minus = rf.constant -1.0 : f32
%reversed = rf.scaled_gradient %x scale %minus : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[], f32>
return %minus, %reversed : !rf.tensor<[], f32>, !rf.tensor<[#B, #T, #F], f32>
}

func.func @example24(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #F], f32>) {
%y = rf.activation tanh %x : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T, #F], f32>
%seed = rf.pause %y answered [0] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T, #F], f32>
return %y, %seed : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #F], f32>
}

func.func @example25(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #F], f32>) {
%frame = rf.gather %x at %counts along [#T] clip : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B, #F], f32>
return %frame : !rf.tensor<[#B, #F], f32>
}

func.func @example26(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #V, #F], f32>) {
%pooled = rf.scatter mean %x at %labels over [#T] into [#V] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T], i32, sparse #V> -> !rf.tensor<[#B, #V, #F], f32>
return %pooled : !rf.tensor<[#B, #V, #F], f32>
}

func.func @example27(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[], i32>) {
%m, %where = rf.bucketize %labels over [#T] into [#V] : !rf.tensor<[#B, #T], i32, sparse #V> -> !rf.dim<#M>, !rf.tensor<[#B, #V, #M], i32>
%m_extent = rf.dim_extent %m : !rf.dim<#M> -> !rf.tensor<[], i32>
return %m_extent : !rf.tensor<[], i32>
}

func.func @example28(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[], i1>) {
rf.assert %ok, ["the input is not sorted"] : !rf.tensor<[], i1>
return %ok : !rf.tensor<[], i1>
}

func.func @example29(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T], f32>) {
%gram = rf.matmul %x, %x over [#F] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T], f32>
return %gram : !rf.tensor<[#B, #T], f32>
}

func.func @example30(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #F], f32>) {
%pooled = rf.attention %x, %x over [#T] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #F], f32>
return %pooled : !rf.tensor<[#B, #F], f32>
}

func.func @example31(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[], i64>, !rf.tensor<[], f32>, !rf.tensor<[], f32>, !rf.tensor<[#B, #T], f32>) {
%key = rf.constant 7 : i64
%low = rf.constant -1.0 : f32
%high = rf.constant 1.0 : f32
%noise = rf.random uniform(%low, %high) key %key over [#B, #T](%b, %t) : !rf.tensor<[], f32>, !rf.tensor<[], f32>, !rf.tensor<[], i64> -> !rf.tensor<[#B, #T], f32>
return %key, %low, %high, %noise : !rf.tensor<[], i64>, !rf.tensor<[], f32>, !rf.tensor<[], f32>, !rf.tensor<[#B, #T], f32>
}

func.func @example32(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #F], f32>) {
%mean = rf.reduce mean %x over [#T] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #F], f32>
return %mean : !rf.tensor<[#B, #F], f32>
}

func.func @example33(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #F], f32>) {
%mean, %variance = rf.moments %x over [#T] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #F], f32>
return %mean : !rf.tensor<[#B, #F], f32>
}

func.func @example34(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T, #F], f32>) {
%log_probs = rf.softmax log %x over [#F] : !rf.tensor<[#B, #T, #F], f32>
return %log_probs : !rf.tensor<[#B, #T, #F], f32>
}

func.func @example35(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B], i32>) {
%ends = rf.cumsum %counts over [#B] : !rf.tensor<[#B], i32>
return %ends : !rf.tensor<[#B], i32>
}

func.func @example36(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #K], f32>) {
%best, %frames, %features = rf.sort descending %x along [#T, #F] into [#K] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #K], f32>, !rf.tensor<[#B, #K], i64>, !rf.tensor<[#B, #K], i64>
return %best : !rf.tensor<[#B, #K], f32>
}

func.func @example37(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T], i32, sparse #V>, !rf.tensor<[#B], i32>) {
%ends = rf.cumsum %labels over [#T] : !rf.tensor<[#B, #T], i32, sparse #V>
%places = rf.search_sorted right %counts in %ends along [#T] : !rf.tensor<[#B], i32>, !rf.tensor<[#B, #T], i32, sparse #V> -> !rf.tensor<[#B], i32>
return %ends, %places : !rf.tensor<[#B, #T], i32, sparse #V>, !rf.tensor<[#B], i32>
}

func.func @example38(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#H, #F], f32>) {
%first = rf.masked_select %x where %mask along [#B, #T] into [#H] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T], i1> -> !rf.tensor<[#H, #F], f32>
return %first : !rf.tensor<[#H, #F], f32>
}

func.func @example39(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T, #F, #K], f32>) {
%spread = rf.masked_scatter %filter where %mask along [#V] into [#B, #T] : !rf.tensor<[#V, #F, #K], f32>, !rf.tensor<[#B, #T], i1> -> !rf.tensor<[#B, #T, #F, #K], f32>
return %spread : !rf.tensor<[#B, #T, #F, #K], f32>
}

func.func @example40(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#H], f32>, !rf.tensor<[#G, #F], f32>, !rf.tensor<[#G, #H], f32>, !rf.tensor<[#B, #T, #H], f32>) {
%zero = rf.constant dense<0.0> : tensor<2xf32> -> !rf.tensor<[#H], f32>
%ff = rf.constant dense<0.1> : tensor<8x4xf32> -> !rf.tensor<[#G, #F], f32>
%rec = rf.constant dense<0.5> : tensor<8x2xf32> -> !rf.tensor<[#G, #H], f32>
%y, %h, %c = rf.lstm %x, %zero, %zero, %ff, %rec along [#T] channels [#F, #H] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#H], f32>, !rf.tensor<[#H], f32>, !rf.tensor<[#G, #F], f32>, !rf.tensor<[#G, #H], f32> -> !rf.tensor<[#B, #T, #H], f32>, !rf.tensor<[#B, #H], f32>
return %zero, %ff, %rec, %y : !rf.tensor<[#H], f32>, !rf.tensor<[#G, #F], f32>, !rf.tensor<[#G, #H], f32>, !rf.tensor<[#B, #T, #H], f32>
}

func.func @example41(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B], f32>) {
%loss = rf.ctc_loss %x, %labels along [#T, #T] classes [#F] blank 3 : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T], i32, sparse #V> -> !rf.tensor<[#B], f32>
return %loss : !rf.tensor<[#B], f32>
}

func.func @example42(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T], i32, sparse #F>) {
%path = rf.ctc_best_path %x, %labels along [#T, #T] classes [#F] blank 3 : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T], i32, sparse #V> -> !rf.tensor<[#B, #T], i32, sparse #F>
return %path : !rf.tensor<[#B, #T], i32, sparse #F>
}

func.func @example43(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#K], i32>, !rf.tensor<[#B], i32>) {
%wanted = rf.constant dense<[2, 1, 0]> : tensor<3xi32> -> !rf.tensor<[#K], i32>
%errors = rf.edit_distance %labels, %wanted along [#T, #K] : !rf.tensor<[#B, #T], i32, sparse #V>, !rf.tensor<[#K], i32> -> !rf.tensor<[#B], i32>
return %wanted, %errors : !rf.tensor<[#K], i32>, !rf.tensor<[#B], i32>
}

func.func @example44(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T, #H, #D], f32>) {
%heads = rf.reshape %x along [#F] into [#H, #D] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T, #H, #D], f32>
return %heads : !rf.tensor<[#B, #T, #H, #D], f32>
}

func.func @example45(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T4, #F], f32>) {
%t4 = rf.derive_dim ceildiv %t, 4 : !rf.dim<#T> -> !rf.dim<#T4>
%rest = rf.slice %x along [#T] into [#T4](%t4) start %counts step 4 : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B, #T4, #F], f32>
return %rest : !rf.tensor<[#B, #T4, #F], f32>
}

func.func @example46(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T, #F], f32>) {
%shifted = rf.pad constant %x along [#T] into [#T](%t) left %counts : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B, #T, #F], f32>
return %shifted : !rf.tensor<[#B, #T, #F], f32>
}

func.func @example47(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T4, #F], f32>) {
%t4 = rf.derive_dim ceildiv %t, 4 : !rf.dim<#T> -> !rf.dim<#T4>
%twice = rf.concat %x, %x along [#T, #T] into [#T4](%t4) : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T4, #F], f32>
return %twice : !rf.tensor<[#B, #T4, #F], f32>
}

func.func @example48(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#H, #B], i32>) {
%pair = rf.stack %counts, %counts into [#H] : !rf.tensor<[#B], i32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#H, #B], i32>
return %pair : !rf.tensor<[#H, #B], i32>
}

func.func @example49(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T4, #K, #F], f32>) {
%t4 = rf.derive_dim ceildiv %t, 4 : !rf.dim<#T> -> !rf.dim<#T4>
%frames = rf.window %x along [#T] into [#T4](%t4) taps [#K] strides [4] dilations [1] padding [1] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T4, #K, #F], f32>
return %frames : !rf.tensor<[#B, #T4, #K, #F], f32>
}

func.func @example50(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T4, #V], f32>) {
%t4 = rf.derive_dim ceildiv %t, 4 : !rf.dim<#T> -> !rf.dim<#T4>
%y = rf.conv %x, %filter along [#T] into [#T4](%t4) taps [#K] channels [#F, #F] strides [4] dilations [1] padding [1] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#V, #F, #K], f32> -> !rf.tensor<[#B, #T4, #V], f32>
return %y : !rf.tensor<[#B, #T4, #V], f32>
}

func.func @example51(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T4, #F], f32>) {
%t4 = rf.derive_dim ceildiv %t, 4 : !rf.dim<#T> -> !rf.dim<#T4>
%y = rf.pool max %x along [#T] into [#T4](%t4) sizes [4] strides [4] dilations [1] padding [0] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T4, #F], f32>
return %y : !rf.tensor<[#B, #T4, #F], f32>
}

func.func @example52(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %counts: !rf.tensor<[#B], i32>, %labels: !rf.tensor<[#B, #T], i32, sparse #V>, %mask: !rf.tensor<[#B, #T], i1>, %ok: !rf.tensor<[], i1>, %filter: !rf.tensor<[#V, #F, #K], f32>) -> (!rf.tensor<[#B, #T4, #K, #F], f32>) {
%t4 = rf.derive_dim ceildiv %t, 4 : !rf.dim<#T> -> !rf.dim<#T4>
%real, %imag = rf.stft %x along [#T] into [#T4](%t4) bins [#K] step 4 fft_length 4 window_length 4 window_offset 0 : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T4, #K, #F], f32>
return %real : !rf.tensor<[#B, #T4, #K, #F], f32>
}
}
