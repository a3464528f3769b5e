// Ops that read or write at computed positions.
#ifndef RF_INDEX_OPS_TD
#define RF_INDEX_OPS_TD

include "ReductionOps.td"

def RF_GatherBounds : RF_Enum<"GatherBounds", "treatment of indices out of range", [
  RF_Case<"Checked", "checked">, RF_Case<"Clip", "clip">, RF_Case<"Unchecked", "unchecked">,
  RF_Case<"InBounds", "in_bounds">, RF_Case<"Unmasked", "unmasked">]>;

def RF_GatherOp : RF_Op<"gather", [Pure]> {
  let summary = "Reads a tensor at given positions along some dims";
  let description = [{
    There is one index tensor for each dim in `along`. An index between a length
    and the extent gives 0. The last keyword says what else may happen:

    | Keyword | An index outside `[0, extent)` in a valid position |
    |---|---|
    | `checked` (default) | is a run-time error |
    | `clip` | is clamped to `[0, length - 1]`, as are all others; length 0 gives 0 |
    | `unchecked` | gives 0 |
    | `in_bounds` | is undefined behavior; an argument's padding is read as stored |
    | `unmasked` | gives 0; up to the extent, padding is data |

    `in_bounds` is for passes, which use it where it holds by construction.

    ```mlir
    %frame = rf.gather %x at %counts along [#T] clip : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B, #F], f32>
    ```

    Constraints:
    - Every dim in `along` is a dim of `source`, and the indices are integers.
    - The result has the source's other dims and those of the indices.
  }];
  let arguments = (ins RF_Tensor:$source, Variadic<RF_Tensor>:$indices, RF_DimArrayAttr:$along,
                       DefaultValuedAttr<RF_GatherBounds, "GatherBounds::Checked">:$bounds);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = [{
    $source `at` $indices `along` $along ($bounds^)? attr-dict
    `:` qualified(type($source)) `,` qualified(type($indices)) `->` qualified(type($result))
  }];
}

def RF_ScatterOp : RF_Op<"scatter", [Pure, AttrSizedOperandSegments]> {
  let summary = "Reduces the elements that an index assigns to each bucket";
  let description = [{
    The valid positions along `over` (all with `unmasked`) go to the bucket that
    their index names, counted row-major over the extents of `into`. An index
    out of range is a run-time error; with `unchecked` its element is dropped.

    | Mode | Empty bucket without `fill` | Result for integers |
    |---|---|---|
    | `sum` | 0 | the same type |
    | `mean` | 0 | `f32` |
    | `max`, `min` | the lowest, the highest value | the same type |
    | `logsumexp`, `logmeanexp` | -inf | an error |
    | `argmax` | -1 | the type of the indices, as for floats |

    `fill` is the value of empty buckets and never enters a used one.

    ```mlir
    %pooled = rf.scatter mean %x at %labels over [#T] into [#V] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T], i32, sparse #V> -> !rf.tensor<[#B, #V, #F], f32>
    ```

    Constraints:
    - The indices are integers. Every dim in `over` is a dim of `source` or of `indices`.
    - The result has their other dims and those in `into`; `fill` has no others.
  }];
  let arguments = (ins RF_ReduceMode:$mode, RF_Tensor:$source, RF_Tensor:$indices,
                       RF_DimArrayAttr:$over, RF_DimArrayAttr:$into, Variadic<RF_Dim>:$dims,
                       Optional<RF_Tensor>:$fill, UnitAttr:$unmasked, UnitAttr:$unchecked);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = [{
    $mode $source `at` $indices `over` $over `into` custom<BoundDims>($into, $dims, type($dims))
    (`fill` $fill^)? (`unmasked` $unmasked^)? (`unchecked` $unchecked^)? attr-dict
    `:` qualified(type($source)) `,` qualified(type($indices)) (`,` qualified(type($fill))^)?
    `->` qualified(type($result))
  }];
}

def RF_BucketizeOp : RF_Op<"bucketize", [Pure]> {
  let summary = "Lists the positions that an index assigns to each bucket";
  let description = [{
    The inverse of an index, which turns a scatter into a gather and a reduction.
    It binds `members`, whose length is the size of each bucket, and gives each
    member's position along each dim of `over`, in ascending order. Indices out
    of range are dropped. `--rf-decompose` creates this op.

    ```mlir
    %m, %where = rf.bucketize %labels over [#T] into [#V] : !rf.tensor<[#B, #T], i32, sparse #V> -> !rf.dim<#M>, !rf.tensor<[#B, #V, #M], i32>
    ```

    Constraints:
    - The indices are integers, and every dim in `over` is one of their dims.
    - `members` varies over their other dims followed by those in `into`.
    - There is one `i32` tensor of positions per dim in `over`, over those dims and `members`.
  }];
  let arguments = (ins RF_Tensor:$indices, RF_DimArrayAttr:$over, RF_DimArrayAttr:$into,
                       Variadic<RF_Dim>:$dims, OptionalAttr<DenseI64ArrayAttr>:$slots);
  let results = (outs RF_Dim:$members, Variadic<RF_Tensor>:$positions);
  let assemblyFormat = [{
    $indices `over` $over `into` custom<BoundDims>($into, $dims, type($dims)) attr-dict
    `:` qualified(type($indices)) `->` type(results)
  }];
}

#endif // RF_INDEX_OPS_TD
