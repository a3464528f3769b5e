// RUN: rf-opt %s --split-input-file --verify-diagnostics

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#K = #rf.dim<"taps", 3>
func.func @window_has_taps_per_dim(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{needs 1 entry in 'taps', but has 2}}
  %0 = rf.window %x along [#T] into [#S](%s) taps [#K, #H] strides [1] dilations [1] padding [0] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #S, #K, #H, #F], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
func.func @taps_are_new(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{cannot add "feature": the result already has the dims ["batch", "feature"]}}
  %0 = rf.window %x along [#T] into [#S](%s) taps [#F] strides [1] dilations [1] padding [0] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #S, #F], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
#K = #rf.dim<"taps", 3>
func.func @lists_have_an_entry_per_dim(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{needs 1 entry in 'padding', but has 2}}
  %0 = rf.window %x along [#T] into [#S](%s) taps [#K] strides [1] dilations [1] padding [0, 0] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #S, #K, #F], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
#K = #rf.dim<"taps", 3>
func.func @strides_are_positive(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{has 0 in 'strides', which is outside [1, 2^31)}}
  %0 = rf.window %x along [#T] into [#S](%s) taps [#K] strides [0] dilations [1] same : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #S, #K, #F], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
#K = #rf.dim<"taps", 3>
#V = #rf.dim<"class", 4>
func.func @conv_takes_floats(%x: !rf.tensor<[#B, #T, #F], i32>, %w: !rf.tensor<[#V, #F, #K], i32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{needs floats, not int32}}
  %0 = rf.conv %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #F] strides [1] dilations [1] padding [0] : !rf.tensor<[#B, #T, #F], i32>, !rf.tensor<[#V, #F, #K], i32> -> !rf.tensor<[#B, #S, #V], i32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
#K = #rf.dim<"taps", 3>
#V = #rf.dim<"class", 4>
func.func @filter_has_the_element_type(%x: !rf.tensor<[#B, #T, #F], f32>, %w: !rf.tensor<[#V, #F, #K], f16>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{should give 'f16', but its result is 'f32'}}
  %0 = rf.conv %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #F] strides [1] dilations [1] padding [0] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#V, #F, #K], f16> -> !rf.tensor<[#B, #S, #V], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
#K = #rf.dim<"taps", 3>
func.func @filter_has_output_channels(%x: !rf.tensor<[#B, #T, #F], f32>, %w: !rf.tensor<[#F, #K], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{needs a filter over the taps ["taps"], the input channels "feature" and one more dim, not over ["feature", "taps"]}}
  %0 = rf.conv %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #F] strides [1] dilations [1] padding [0] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#F, #K], f32> -> !rf.tensor<[#B, #S], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
#V = #rf.dim<"class", 4>
func.func @filter_is_static(%x: !rf.tensor<[#B, #T, #F], f32>, %w: !rf.tensor<[#V, #F, #B], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{needs static taps and channels, but "batch" is dynamic}}
  %0 = rf.conv %x, %w along [#T] into [#S](%s) taps [#B] channels [#F, #F] strides [1] dilations [1] padding [0] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#V, #F, #B], f32> -> !rf.tensor<[#B, #S, #V], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#K = #rf.dim<"taps", 3>
#V = #rf.dim<"class", 4>
func.func @groups_divide_the_inputs(%x: !rf.tensor<[#B, #T, #F], f32>, %w: !rf.tensor<[#H, #V, #K], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{cannot cut 6 input channels into groups of 4}}
  %0 = rf.conv %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #V] strides [1] dilations [1] padding [0] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#H, #V, #K], f32> -> !rf.tensor<[#B, #S, #H], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#K = #rf.dim<"taps", 3>
#V = #rf.dim<"class", 4>
func.func @groups_divide_the_outputs(%x: !rf.tensor<[#B, #T, #F], f32>, %w: !rf.tensor<[#V, #H, #K], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{cannot cut 4 output channels into 3 groups}}
  %0 = rf.conv %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #H] strides [1] dilations [1] padding [0] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#V, #H, #K], f32> -> !rf.tensor<[#B, #S, #V], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
#K = #rf.dim<"taps", 3>
#V = #rf.dim<"class", 4>
func.func @taps_serve_no_other_purpose(%x: !rf.tensor<[#B, #T, #F, #K], f32>, %w: !rf.tensor<[#V, #F, #K], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{has "taps" as taps or channels, so it cannot also occur in ["batch", "time", "taps", "short"]}}
  %0 = rf.conv %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #F] strides [1] dilations [1] padding [0] : !rf.tensor<[#B, #T, #F, #K], f32>, !rf.tensor<[#V, #F, #K], f32> -> !rf.tensor<[#B, #S, #K, #V], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
#K = #rf.dim<"taps", 3>
#V = #rf.dim<"class", 4>
func.func @transposed_conv_is_not_dilated(%x: !rf.tensor<[#B, #T, #F], f32>, %w: !rf.tensor<[#V, #F, #K], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{is transposed, so it needs explicit padding and dilations of 1}}
  %0 = rf.conv transposed %x, %w along [#T] into [#S](%s) taps [#K] channels [#F, #F] strides [1] dilations [2] padding [0] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#V, #F, #K], f32> -> !rf.tensor<[#B, #S, #V], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
func.func @pool_takes_numbers(%x: !rf.tensor<[#B, #T], i1>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{needs numbers, not bool}}
  %0 = rf.pool max %x along [#T] into [#S](%s) sizes [2] strides [1] dilations [1] padding [0] : !rf.tensor<[#B, #T], i1> -> !rf.tensor<[#B, #S], i1>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
func.func @avg_takes_floats(%x: !rf.tensor<[#B, #T], i32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{needs floats, not int32}}
  %0 = rf.pool avg %x along [#T] into [#S](%s) sizes [2] strides [1] dilations [1] padding [0] : !rf.tensor<[#B, #T], i32> -> !rf.tensor<[#B, #S], i32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#F = #rf.dim<"feature", 6>
func.func @sizes_are_positive(%x: !rf.tensor<[#B, #T, #F], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{has 0 in 'sizes', which is outside [1, 2^31)}}
  %0 = rf.pool max %x along [#T] into [#S](%s) sizes [0] strides [1] dilations [1] padding [0] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #S, #F], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#D = #rf.dim<"depth", 3>
func.func @stft_takes_floats(%x: !rf.tensor<[#B, #T], i16>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{needs floats, not int16}}
  %0:2 = rf.stft %x along [#T] into [#S](%s) bins [#D] step 1 fft_length 4 window_length 4 window_offset 0 : !rf.tensor<[#B, #T], i16> -> !rf.tensor<[#B, #S, #D], i16>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#D = #rf.dim<"depth", 3>
func.func @frames_advance(%x: !rf.tensor<[#B, #T], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{has 0 in 'step', which is outside [1, 2^31)}}
  %0:2 = rf.stft %x along [#T] into [#S](%s) bins [#D] step 0 fft_length 4 window_length 4 window_offset 0 : !rf.tensor<[#B, #T], f32> -> !rf.tensor<[#B, #S, #D], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#D = #rf.dim<"depth", 3>
func.func @window_lies_within_the_frame(%x: !rf.tensor<[#B, #T], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{has a window up to sample 5 in a frame of 4}}
  %0:2 = rf.stft %x along [#T] into [#S](%s) bins [#D] step 1 fft_length 4 window_length 4 window_offset 1 : !rf.tensor<[#B, #T], f32> -> !rf.tensor<[#B, #S, #D], f32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
#S = #rf.dim<"short", per [#B]>
#V = #rf.dim<"class", 4>
func.func @bins_fit_the_frame(%x: !rf.tensor<[#B, #T], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>, %s: !rf.dim<#S>) {
  // expected-error @below {{gives 3 bins, so "class" must have that static size}}
  %0:2 = rf.stft %x along [#T] into [#S](%s) bins [#V] step 1 fft_length 4 window_length 4 window_offset 0 : !rf.tensor<[#B, #T], f32> -> !rf.tensor<[#B, #S, #V], f32>
  return
}
