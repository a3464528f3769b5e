// The gradients that finite differences cannot tell.
// RUN: %check_execution %s interpreter compiled 'reversed emulator'
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 4>
#V = #rf.dim<"class", 2>
#Many = #rf.dim<"many", 3072>
!BT = !rf.tensor<[#B, #T], f32>
!BV = !rf.tensor<[#B, #V], f32>
!B = !rf.tensor<[#B], f32>
!F = !rf.tensor<[#F], f32>
!Labels = !rf.tensor<[#B, #T], i32>
!Scalar = !rf.tensor<[], f32>

// GIVEN: %x=[1,2,3,4] %y=[5,6,7,8]
// GIVES: %own = [1, 1, 1, 1]
// GIVES: %unrelated = [0, 0, 0, 0]
// GIVES: %seeded = [2, 8, 18, 32]
// GIVES: %again = [2, 8, 18, 32]
// GIVES: %twice = [4, 8, 12, 16]
// GIVES: %stopped = [1, 2, 3, 4]
// GIVES: %by_first = [1, 2, 3, 4]
// GIVES: %by_second = [1, 2, 3, 4]
// GIVES: %by_all = [2, 4, 6, 8]
func.func @sources_and_seeds(%x: !F, %y: !F) -> (!F, !F, !F, !F, !F, !F, !F, !F, !F) {
  %own, %unrelated = rf.gradient %x wrt %x, %y : !F -> !F, !F
  %square = rf.activation square %x : !F -> !F
  %seeded, %again = rf.gradient %square seeds %x wrt %x, %x : !F -> !F, !F
  %twice = rf.gradient %square, %square wrt %x : !F, !F -> !F
  %fixed = rf.stop_gradient %x : !F
  %half = rf.combine mul %fixed, %x : !F, !F -> !F
  %stopped = rf.gradient %half wrt %x : !F -> !F
  %first = rf.watch %x : !F
  %second = rf.watch %x : !F
  %product = rf.combine mul %first, %second : !F, !F -> !F
  %by_first, %by_second, %by_all = rf.gradient %product wrt %first, %second, %x : !F -> !F, !F, !F
  return %own, %unrelated, %seeded, %again, %twice, %stopped, %by_first, %by_second, %by_all : !F, !F, !F, !F, !F, !F, !F, !F, !F
}

// GIVEN: %x=[[1,2,3],[4,nan,nan],[nan,nan,nan]] %g=[[1,-2,0],[4,nan,nan],[nan,nan,nan]] %s=[2,3,9] %t=[3,1,0]
// GIVES: %scaled = [[1, 2, 3], [4, 0, 0], [0, 0, 0]]
// GIVES: %times = [[2, -4, 0], [12, 0, 0], [0, 0, 0]]
// GIVES: %by_scale = [0, 0, 0]
// GIVES: %plus = [[2.5, -3.5, 0.5], [12.5, 0, 0], [0, 0, 0]]
// GIVES: %smooth = [[3.5, -2.5, 1.5], [14, 0, 0], [0, 0, 0]]
func.func @scaled_gradients(%x: !BT, %g: !BT, %s: !B, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!BT, !BT, !B, !BT, !BT) {
  %shift = rf.constant 0.5 : f32
  %scaled = rf.scaled_gradient %x scale %s : !BT, !B
  %shifted = rf.scaled_gradient %x scale %s shift %shift : !BT, !B, !Scalar
  %smoothed = rf.scaled_gradient %x scale %s shift %shift over [#T] : !BT, !B, !Scalar
  %times, %by_scale = rf.gradient %scaled seeds %g wrt %x, %s : !BT -> !BT, !B
  %plus = rf.gradient %shifted seeds %g wrt %x : !BT -> !BT
  %smooth = rf.gradient %smoothed seeds %g wrt %x : !BT -> !BT
  return %scaled, %times, %by_scale, %plus, %smooth : !BT, !BT, !B, !BT, !BT
}

// The sum reads the padding of each marker, which is that of its source.
// GIVEN: %x=[[1,2],[3,10]] %s=[1,1] %t=[2,1]
// GIVES: %sum = [6, 26]
// GIVES: %by_watched = [[2, 2], [2, 0]]
// GIVES: %by_factor = [6, 26]
func.func @markers_keep_padding(%x: !BT, %s: !B, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!B, !BT, !B) {
  %two = rf.constant 2.0 : f32
  %product = rf.combine mul %x, %s : !BT, !B -> !BT
  %watched = rf.watch %product : !BT
  %fixed = rf.stop_gradient %watched : !BT
  %scaled = rf.scaled_gradient %watched scale %two : !BT, !Scalar
  %both = rf.combine add %fixed, %scaled : !BT, !BT -> !BT
  %sum = rf.reduce sum %both over [#T] unmasked : !BT -> !B
  %by_watched, %by_factor = rf.gradient %sum wrt %watched, %s : !B -> !BT, !B
  return %sum, %by_watched, %by_factor : !B, !BT, !B
}

// GIVEN: %x=[0,1,-1,2] %y=[0,1,0,3]
// GIVES: %abs = [0, 1, -1, 1]
// GIVES: %relu = [0, 1, 0, 1]
// GIVES: %floor = [0, 0, 0, 0]
// GIVES: %maximum = [0.5, 0.5, 0, 0]
// GIVES: %minimum = [0.5, 0.5, 0, 0]
// GIVES: %clip = [1, 1, 1, 0]
// GIVES: %low = 0
// GIVES: %high = 1
// GIVES: %base = [0, 1, 0, 12]
// GIVES: %exponent = [0, 0, 0, 9.88751]
func.func @kinks(%x: !F, %y: !F) -> (!F, !F, !F, !F, !F, !F, !Scalar, !Scalar, !F, !F) {
  %0 = rf.activation abs %x : !F -> !F
  %abs = rf.gradient %0 wrt %x : !F -> !F
  %1 = rf.activation relu %x : !F -> !F
  %relu = rf.gradient %1 wrt %x : !F -> !F
  %2 = rf.activation floor %x : !F -> !F
  %floor = rf.gradient %2 wrt %x : !F -> !F
  %3 = rf.combine maximum %x, %y : !F, !F -> !F
  %maximum = rf.gradient %3 wrt %x : !F -> !F
  %4 = rf.combine minimum %x, %y : !F, !F -> !F
  %minimum = rf.gradient %4 wrt %y : !F -> !F
  %minus = rf.constant -1.0 : f32
  %plus = rf.constant 1.0 : f32
  %from = rf.watch %minus : !Scalar
  %to = rf.watch %plus : !Scalar
  %5 = rf.clip %x, %from, %to : !F, !Scalar, !Scalar -> !F
  %clip, %low, %high = rf.gradient %5 wrt %x, %from, %to : !F -> !F, !Scalar, !Scalar
  %6 = rf.combine pow %x, %y : !F, !F -> !F
  %base = rf.gradient %6 wrt %x : !F -> !F
  %7 = rf.combine pow %y, %0 : !F, !F -> !F
  %exponent = rf.gradient %7 wrt %x : !F -> !F
  return %abs, %relu, %floor, %maximum, %minimum, %clip, %low, %high, %base, %exponent : !F, !F, !F, !F, !F, !F, !Scalar, !Scalar, !F, !F
}

// The padding equals the maximum, and takes no share.
// GIVEN: %x=[[5,1,5,5],[2,2,2,2]] %i=[[0,0,0,1],[1,1,1,1]] %t=[4,2]
// GIVES: %max = [[0.333333, 0, 0.333333, 0.333333], [0.5, 0.5, 0, 0]]
// GIVES: %min = [[0, 1, 0, 0], [0.5, 0.5, 0, 0]]
// GIVES: %scatter = [[0.5, 0, 0.5, 1], [0.5, 0.5, 0, 0]]
// GIVES: %pool = [[1, 0, 1.5, 1.5], [0.5, 1.5, 0, 0]]
// GIVES: %sort = [[1, 0, 1, 0], [1, 1, 0, 0]]
func.func @ties(%x: !BT, %i: !Labels, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!BT, !BT, !BT, !BT, !BT) {
  %0 = rf.reduce max %x over [#T] : !BT -> !B
  %max = rf.gradient %0 wrt %x : !B -> !BT
  %1 = rf.reduce min %x over [#T] : !BT -> !B
  %min = rf.gradient %1 wrt %x : !B -> !BT
  %2 = rf.scatter max %x at %i over [#T] into [#V] : !BT, !Labels -> !BV
  %scatter = rf.gradient %2 wrt %x : !BV -> !BT
  %3 = rf.pool max %x along [#T] into [#T](%t) sizes [2] strides [1] dilations [1] padding [0] : !BT -> !BT
  %pool = rf.gradient %3 wrt %x : !BT -> !BT
  %4, %5 = rf.sort descending %x along [#T] into [#V] : !BT -> !BV, !rf.tensor<[#B, #V], i64>
  %sort = rf.gradient %4 wrt %x : !BV -> !BT
  return %max, %min, %scatter, %pool, %sort : !BT, !BT, !BT, !BT, !BT
}

// GIVEN: %x=[[-inf,-inf,nan],[-inf,7,7]] %y=[[-inf,1,nan],[-inf,7,-inf]] %g=[[1,2,nan],[1,2,6]] %i=[[0,0,0],[0,1,1]] %t=[2,3]
// GIVES: %lhs = [[0, 0, 0], [0, 0.5, 1]]
// GIVES: %rhs = [[0, 1, 0], [0, 0.5, 0]]
// GIVES: %sum = [[0, 0, 0], [0, 0.5, 0.5]]
// GIVES: %mean = [[0, 0, 0], [0, 0.5, 0.5]]
// GIVES: %bucket_sum = [[0, 0, 0], [0, 0.5, 0.5]]
// GIVES: %bucket_mean = [[0, 0, 0], [0, 0.5, 0.5]]
// GIVES: %softmax = [[0, 0, 0], [0, -1, 1]]
// GIVES: %log_softmax = [[0, 0, 0], [0, -2.5, 1.5]]
// GIVES: %attention = [[0, 0, 0], [0, -1, 1]]
func.func @negative_infinity(%x: !BT, %y: !BT, %g: !BT, %i: !Labels, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> (!BT, !BT, !BT, !BT, !BT, !BT, !BT, !BT, !BT) {
  %0 = rf.combine logaddexp %x, %y : !BT, !BT -> !BT
  %lhs, %rhs = rf.gradient %0 wrt %x, %y : !BT -> !BT, !BT
  %1 = rf.reduce logsumexp %x over [#T] : !BT -> !B
  %sum = rf.gradient %1 wrt %x : !B -> !BT
  %2 = rf.reduce logmeanexp %x over [#T] : !BT -> !B
  %mean = rf.gradient %2 wrt %x : !B -> !BT
  %3 = rf.scatter logsumexp %x at %i over [#T] into [#V] : !BT, !Labels -> !BV
  %bucket_sum = rf.gradient %3 wrt %x : !BV -> !BT
  %4 = rf.scatter logmeanexp %x at %i over [#T] into [#V] : !BT, !Labels -> !BV
  %bucket_mean = rf.gradient %4 wrt %x : !BV -> !BT
  %5 = rf.softmax %x over [#T] : !BT
  %softmax = rf.gradient %5 seeds %g wrt %x : !BT -> !BT
  %6 = rf.softmax log %x over [#T] : !BT
  %log_softmax = rf.gradient %6 seeds %g wrt %x : !BT -> !BT
  %7 = rf.attention %x, %g over [#T] : !BT, !BT -> !B
  %attention = rf.gradient %7 wrt %x : !B -> !BT
  return %lhs, %rhs, %sum, %mean, %bucket_sum, %bucket_mean, %softmax, %log_softmax, %attention : !BT, !BT, !BT, !BT, !BT, !BT, !BT, !BT, !BT
}

// GIVEN: %x=[-1e4,1e4,-1e30,1e30]
// GIVES: %tanh = [0, 0, 0, 0]
// GIVES: %sigmoid = [0, 0, 0, 0]
// GIVES: %log_sigmoid = [1, 0, 1, 0]
// GIVES: %elu = [0, 1, 0, 1]
// GIVES: %selu = [0, 1.050701, 0, 1.050701]
// GIVES: %silu = [0, 1, 0, 1]
// GIVES: %gelu = [0, 1, 0, 1]
// GIVES: %logaddexp = [1, 1, 1, 1]
func.func @large_magnitudes(%x: !F) -> (!F, !F, !F, !F, !F, !F, !F, !F) {
  %0 = rf.activation tanh %x : !F -> !F
  %tanh = rf.gradient %0 wrt %x : !F -> !F
  %1 = rf.activation sigmoid %x : !F -> !F
  %sigmoid = rf.gradient %1 wrt %x : !F -> !F
  %2 = rf.activation log_sigmoid %x : !F -> !F
  %log_sigmoid = rf.gradient %2 wrt %x : !F -> !F
  %3 = rf.activation elu %x : !F -> !F
  %elu = rf.gradient %3 wrt %x : !F -> !F
  %4 = rf.activation selu %x : !F -> !F
  %selu = rf.gradient %4 wrt %x : !F -> !F
  %5 = rf.activation silu %x : !F -> !F
  %silu = rf.gradient %5 wrt %x : !F -> !F
  %6 = rf.activation gelu %x : !F -> !F
  %gelu = rf.gradient %6 wrt %x : !F -> !F
  %7 = rf.combine logaddexp %x, %x : !F, !F -> !F
  %logaddexp = rf.gradient %7 wrt %x : !F -> !F
  return %tanh, %sigmoid, %log_sigmoid, %elu, %selu, %silu, %gelu, %logaddexp : !F, !F, !F, !F, !F, !F, !F, !F
}

!Half = !rf.tensor<[], f16>
!Halves = !rf.tensor<[#Many], f16>
!Table = !rf.tensor<[#V], bf16>
!Rows = !rf.tensor<[#Many], bf16>
!Zeros = !rf.tensor<[#Many], i32>

// Sums of ones stop at 2048 in f16 and at 256 in bf16. In bf16, 1000 is followed by 1004.
// GIVEN: %x=1 %table=[1,2] %large=[1000,1000] %close=[1000,1004] %index=0
// GIVES: %broadcast = 3072
// GIVES: %gathered = [3072, 0]
// GIVES: %shares = [0.5, 0.5]
// GIVES: %bucket = [0.5, 0.5]
// GIVES: %spread = [-2, 2]
func.func @narrow_floats_sum_in_f32(%x: !Half, %table: !Table, %large: !Table, %close: !Table, %index: !rf.tensor<[], i32>) -> (!Half, !Table, !Table, !Table, !Table) {
  %0 = rf.expand_dims %x by [#Many] : !Half -> !Halves
  %broadcast = rf.gradient %0 wrt %x : !Halves -> !Half
  %zeros = rf.expand_dims %index by [#Many] : !rf.tensor<[], i32> -> !Zeros
  %1 = rf.gather %table at %zeros along [#V] : !Table, !Zeros -> !Rows
  %gathered = rf.gradient %1 wrt %table : !Rows -> !Table
  %2 = rf.reduce logsumexp %large over [#V] : !Table -> !rf.tensor<[], bf16>
  %shares = rf.gradient %2 wrt %large : !rf.tensor<[], bf16> -> !Table
  %3 = rf.scatter logsumexp %large at %index over [#V] into [#V] : !Table, !rf.tensor<[], i32> -> !Table
  %bucket = rf.gradient %3 wrt %large : !Table -> !Table
  %mean, %variance = rf.moments %close over [#V] : !Table -> !rf.tensor<[], bf16>
  %spread = rf.gradient %variance wrt %close : !rf.tensor<[], bf16> -> !Table
  return %broadcast, %gathered, %shares, %bucket, %spread : !Half, !Table, !Table, !Table, !Table
}
