// Ops that combine the elements along dims.
#ifndef RF_REDUCTION_OPS_TD
#define RF_REDUCTION_OPS_TD

include "Base.td"

def RF_ReduceMode : RF_Enum<"ReduceMode", "way to combine elements", [
  RF_Case<"Sum", "sum">, RF_Case<"Max", "max">, RF_Case<"Min", "min">, RF_Case<"Mean", "mean">,
  RF_Case<"LogSumExp", "logsumexp">, RF_Case<"LogMeanExp", "logmeanexp">,
  RF_Case<"ArgMax", "argmax">, RF_Case<"ArgMin", "argmin">, RF_Case<"Any", "any">,
  RF_Case<"All", "all">, RF_Case<"MaxNum", "maxnum">]>;

def RF_ReduceOp : RF_Op<"reduce", [Pure]> {
  let summary = "Combines the elements along some dims";
  let description = [{
    Only valid positions take part; with `unmasked`, all up to the extents do.

    | Mode | Nothing to reduce | Result for integers |
    |---|---|---|
    | `sum` | 0 | `i64` |
    | `mean` | NaN | an error |
    | `max`, `min` | the lowest, the highest value | the same type |
    | `maxnum`, a `max` that skips NaN | -inf | an error |
    | `logsumexp` | -inf | `f32` |
    | `logmeanexp` | NaN | `f32` |
    | `argmax`, `argmin` | 0 | `i64`, as for floats |
    | `any`, `all` | false, true | `i1` only |

    NaN wins in `max` and `min`. `argmax` and `argmin` give the first NaN, else
    the first best position, counted row-major over the extents of `over`.
    `f16` and `bf16` accumulate in `f32`.

    ```mlir
    %mean = rf.reduce mean %x over [#T] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #F], f32>
    ```

    Constraints:
    - Every dim in `over` is a dim of `source`, listed once.
    - The result has the remaining dims.
  }];
  let arguments = (ins RF_ReduceMode:$mode, RF_Tensor:$source, RF_DimArrayAttr:$over,
                       UnitAttr:$unmasked);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = [{
    $mode $source `over` $over (`unmasked` $unmasked^)? attr-dict
    `:` qualified(type($source)) `->` qualified(type($result))
  }];
}

def RF_MomentsOp : RF_Op<"moments", [Pure, AllTypesMatch<["mean", "variance"]>]> {
  let summary = "The mean and the variance along some dims";
  let description = [{
    The variance is the sum of squared deviations over `max(n - correction, 0)`,
    where `n` counts the valid positions, or all with `unmasked`.

    ```mlir
    %mean, %variance = rf.moments %x over [#T] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #F], f32>
    ```

    Constraints:
    - The source holds floats, and every dim in `over` is one of its dims.
    - The results have the remaining dims, and `correction` has no others.
  }];
  let arguments = (ins RF_Tensor:$source, RF_DimArrayAttr:$over, Optional<RF_Tensor>:$correction,
                       UnitAttr:$unmasked);
  let results = (outs RF_Tensor:$mean, RF_Tensor:$variance);
  let assemblyFormat = [{
    $source `over` $over (`correction` $correction^)? (`unmasked` $unmasked^)? attr-dict
    `:` qualified(type($source)) (`,` qualified(type($correction))^)? `->` qualified(type($mean))
  }];
}

def RF_SoftmaxOp : RF_Op<"softmax", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Softmax along some dims, or with `log` its logarithm";
  let description = [{
    An entry of -inf gets 0. The result is NaN throughout if the entries are all
    -inf or hold +inf or NaN. With `unmasked`, padding takes part.

    ```mlir
    %log_probs = rf.softmax log %x over [#F] : !rf.tensor<[#B, #T, #F], f32>
    ```

    Constraints:
    - The source holds floats, and every dim in `over` is one of its dims.
  }];
  let arguments = (ins RF_Tensor:$source, RF_DimArrayAttr:$over, UnitAttr:$log,
                       UnitAttr:$unmasked);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = [{
    (`log` $log^)? $source `over` $over (`unmasked` $unmasked^)? attr-dict
    `:` qualified(type($source))
  }];
}

def RF_CumsumOp : RF_Op<"cumsum", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "The running sum along a dim";
  let description = [{
    Each position gets the sum of the valid positions up to and including itself.
    `f16` and `bf16` accumulate in `f32`, and integers wrap. For an `unmasked`
    reader, the sum goes on through the padding of the dim.

    ```mlir
    %ends = rf.cumsum %counts over [#B] : !rf.tensor<[#B], i32>
    ```

    Constraints:
    - The source holds numbers, and `over` is one of its dims.
  }];
  let arguments = (ins RF_Tensor:$source, RF_DimArrayAttr:$over,
                       OptionalAttr<DenseI64ArrayAttr>:$slots);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = "$source `over` $over attr-dict `:` qualified(type($source))";
}

#endif // RF_REDUCTION_OPS_TD
