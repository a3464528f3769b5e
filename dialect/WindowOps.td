// Ops that slide a window along some dims.
#ifndef RF_WINDOW_OPS_TD
#define RF_WINDOW_OPS_TD

include "ShapeOps.td"

defvar RF_Sliding = (ins DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                         OptionalAttr<DenseI64ArrayAttr>:$padding, UnitAttr:$unmasked);
defvar RF_SlidingFormat =
    " `strides` $strides `dilations` $dilations (`padding` $padding^) : (`same`)? ";

def RF_WindowOp : RF_Op<"window", [Pure, AttrSizedOperandSegments]> {
  let summary = "Cuts a tensor into windows";
  let description = [{
    Along each dim, tap `k` of window `i` is position
    `i * stride + k * dilation - padding` of the source. Before 0 and past the
    length (with `unmasked`, the extent) it is `fill`, by default 0. So `padding`
    is the amount on the left, and the dim in `into` says how many windows there are.

    The keyword `same` in place of `padding [...]` stands for
    `((taps - 1) * dilation - (extent - 1) % stride) // 2`, which is what RETURNN's
    `Backend` does for `"same"`. With a stride and a ragged dim, a sequence's
    result then depends on the longest one, and compiling gives a remark.

    ```mlir
    %frames = rf.window %x along [#T] into [#T4](%t4) taps [#K] strides [4] dilations [1] padding [1] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T4, #K, #F], f32>
    ```

    Constraints:
    - Every dim in `along` is a dim of `source`, and has one entry in each other list.
    - Strides and dilations are within `[1, 2^31)`, and paddings within `(-2^31, 2^31)`.
    - The result has the source's element type, its other dims and those in `into` and `taps`.
    - `fill` has the source's element type and some of those other dims.
  }];
  let arguments = !con((ins RF_Tensor:$source), RF_AlongInto,
                       (ins RF_DimArrayAttr:$taps, Variadic<RF_Dim>:$tap_dims,
                            Optional<RF_Tensor>:$fill), RF_Sliding);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = !strconcat("$source", RF_AlongIntoFormat,
      "`taps` custom<BoundDims>($taps, $tap_dims, type($tap_dims))", RF_SlidingFormat, [{
    (`fill` $fill^)? (`unmasked` $unmasked^)? attr-dict
    `:` qualified(type($source)) (`,` qualified(type($fill))^)? `->` qualified(type($result))
  }]);
}

def RF_ConvOp : RF_Op<"conv", [Pure]> {
  let summary = "Convolves a tensor with a filter";
  let description = [{
    Multiplies the windows of the source, as `rf.window` gives them, with the
    filter, and sums over the taps and the input channels. `channels` names the
    input channels of the source and then those of the filter, which may be the
    same dim. The filter's remaining dim holds the output channels.

    If the source has `g` times as many input channels as the filter, both the
    input and the output channels are cut into `g` consecutive groups, and each
    output channel sees its own group only.

    With `transposed`, position `i` of the source, times tap `k`, is added to
    position `i * stride + k - padding` of the result.

    ```mlir
    %y = rf.conv %x, %filter along [#T] into [#T4](%t4) taps [#K] channels [#F, #F] strides [4] dilations [1] padding [1] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#V, #F, #K], f32> -> !rf.tensor<[#B, #T4, #V], f32>
    ```

    Constraints:
    - The operands and the result hold floats of one type.
    - The lists are as for `rf.window`. With `transposed`, there is no `same` and no dilation but 1.
    - The filter has the dims in `taps`, its input channels, and one more. All are static.
    - The source's input channels are static and not in `along`. `g` is a whole
      number that divides the output channels.
    - The result has the source's other dims, those in `into`, and the output channels.
    - The dims of the filter serve no other purpose, except that its channels may be the source's.
  }];
  let arguments = !con((ins RF_Tensor:$source, RF_Tensor:$filter), RF_AlongInto,
                       (ins RF_DimArrayAttr:$taps, RF_DimArrayAttr:$channels,
                            UnitAttr:$transposed), RF_Sliding);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = !strconcat("(`transposed` $transposed^)? $source `,` $filter", RF_AlongIntoFormat,
      "`taps` $taps `channels` $channels", RF_SlidingFormat, [{
    (`unmasked` $unmasked^)? attr-dict
    `:` qualified(type($source)) `,` qualified(type($filter)) `->` qualified(type($result))
  }]);
  let extraClassDeclaration = [{
    DimAttr getSourceChannels() { return ::llvm::cast<DimAttr>(getChannels()[0]); }
    DimAttr getFilterChannels() { return ::llvm::cast<DimAttr>(getChannels()[1]); }
    DimAttr getOutputChannels();
    int64_t getGroups();
  }];
}

def RF_PoolMode : RF_Enum<"PoolMode", "way to pool a window", [
  RF_Case<"Max", "max">, RF_Case<"Avg", "avg">]>;

def RF_PoolOp : RF_Op<"pool", [Pure]> {
  let summary = "The maximum or the mean of each window";
  let description = [{
    The windows are those of `rf.window`, with `sizes` taps. Taps before 0 or
    past the length take no part, and do not count for `avg`. A window without
    any gives the lowest value for `max`, and 0 for `avg`.

    With `unmasked`, all taps up to the extent count, even if an `rf.where` has
    made them 0. So `avg` under RETURNN's `use_mask` gives each sequence the
    result that it gets alone only without `unmasked`.

    ```mlir
    %y = rf.pool max %x along [#T] into [#T4](%t4) sizes [4] strides [4] dilations [1] padding [0] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T4, #F], f32>
    ```

    Constraints:
    - The source holds numbers, and floats for `avg`.
    - The lists are as for `rf.window`, and sizes are within `[1, 2^31)`.
    - The result has the source's element type, its other dims and those in `into`.
  }];
  let arguments = !con((ins RF_PoolMode:$mode, RF_Tensor:$source), RF_AlongInto,
                       (ins DenseI64ArrayAttr:$sizes), RF_Sliding);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat =
      !strconcat("$mode $source", RF_AlongIntoFormat, "`sizes` $sizes", RF_SlidingFormat, RF_TypesFormat);
}

def RF_StftOp : RF_Op<"stft", [Pure, AllTypesMatch<["real", "imag"]>]> {
  let summary = "The short-time Fourier transform, as real and imaginary parts";
  let description = [{
    Frame `i` is the `fft_length` samples from `i * step` on. Of those, the
    `window_length` samples from `window_offset` on are multiplied with a periodic
    Hann window, which is 1 if its length is, and the others take no part. Bin `f`
    is the sum over the frame of sample `n` times `exp(-2 pi i f n / fft_length)`.
    Samples past the length (with `unmasked`, the extent) are 0.

    ```mlir
    %real, %imag = rf.stft %x along [#T] into [#T4](%t4) bins [#K] step 4 fft_length 4 window_length 4 window_offset 0 : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T4, #K, #F], f32>
    ```

    Constraints:
    - The source holds floats. `along` is one of its dims, and `into` is one dim.
    - `step` and `fft_length` are within `[1, 2^31)`, and the window lies within the frame.
    - `bins` is one static dim of size `fft_length // 2 + 1`.
    - The results have the source's element type, its other dims and those in `into` and `bins`.
  }];
  let arguments = !con((ins RF_Tensor:$source), RF_AlongInto,
                       (ins RF_DimArrayAttr:$bins, I64Attr:$step, I64Attr:$fft_length,
                            I64Attr:$window_length, I64Attr:$window_offset, UnitAttr:$unmasked));
  let results = (outs RF_Tensor:$real, RF_Tensor:$imag);
  let assemblyFormat = !strconcat("$source", RF_AlongIntoFormat, [{
    `bins` $bins `step` $step `fft_length` $fft_length `window_length` $window_length
    `window_offset` $window_offset (`unmasked` $unmasked^)? attr-dict
    `:` qualified(type($source)) `->` qualified(type($real))
  }]);
}

#endif // RF_WINDOW_OPS_TD
