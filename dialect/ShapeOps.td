// Ops that move elements to other positions.
#ifndef RF_SHAPE_OPS_TD
#define RF_SHAPE_OPS_TD

include "Base.td"

// The dims that an op replaces, and their replacements with the values of the dynamic ones.
defvar RF_AlongInto = (ins RF_DimArrayAttr:$along, RF_DimArrayAttr:$into, Variadic<RF_Dim>:$dims);
defvar RF_AlongIntoFormat = " `along` $along `into` custom<BoundDims>($into, $dims, type($dims)) ";
defvar RF_TypesFormat = [{
  (`unmasked` $unmasked^)? attr-dict `:` qualified(type($source)) `->` qualified(type($result))
}];

def RF_ReshapeOp : RF_Op<"reshape", [Pure]> {
  let summary = "Merges or splits dims";
  let description = [{
    An element keeps its position, counted row-major over the extents of `along`
    in the source and over those of `into` in the result. A position that the
    source lacks gives 0, and so does its padding.

    With `unmasked`, here and in all ops that have `along` and `into`, the source
    ends at its extents and its padding is data, as in RETURNN's `Backend`. That
    costs nothing where no valid result provably depends on padding, or where
    the source is an `rf.where` that masks it with what the op puts there anyway.

    ```mlir
    %heads = rf.reshape %x along [#F] into [#H, #D] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T, #H, #D], f32>
    ```

    Constraints:
    - Every dim in `along` is a dim of `source`, listed once.
    - The result has the source's element type, its other dims and those in `into`.
    - If all dims in both lists are static, they have equally many positions.
  }];
  let arguments = !con((ins RF_Tensor:$source), RF_AlongInto, (ins UnitAttr:$unmasked));
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = !strconcat("$source", RF_AlongIntoFormat, RF_TypesFormat);
}

def RF_SliceOp : RF_Op<"slice", [Pure, AttrSizedOperandSegments]> {
  let summary = "Reads evenly spaced positions along a dim";
  let description = [{
    Position `i` of the result is position `start + i * step` of the source, or
    0 if that lies before 0 or past the length (with `unmasked`, the extent).
    `start` is 0 by default and does not wrap. The default `step` is 1.

    Without either, the op gives an axis another tag. With the step -1 and the
    last position as the start, it reverses the axis.

    ```mlir
    %rest = rf.slice %x along [#T] into [#T4](%t4) start %counts step 4 : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B, #T4, #F], f32>
    ```

    Constraints:
    - `along` is one dim of `source`, and `into` is one dim, which may be the same.
    - The result has the source's element type, its other dims and that in `into`.
    - `start` holds integers, over some of those other dims.
    - `step` is within `(-2^31, 2^31)`.
  }];
  let arguments = !con((ins RF_Tensor:$source), RF_AlongInto,
                       (ins Optional<RF_Tensor>:$start, DefaultValuedAttr<I64Attr, "1">:$step,
                            UnitAttr:$unmasked));
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = !strconcat("$source", RF_AlongIntoFormat, [{
    (`start` $start^)? (`step` $step^)? (`unmasked` $unmasked^)? attr-dict
    `:` qualified(type($source)) (`,` qualified(type($start))^)? `->` qualified(type($result))
  }]);
}

def RF_PadMode : RF_Enum<"PadMode", "way to continue a sequence", [
  RF_Case<"Constant", "constant">, RF_Case<"Replicate", "replicate">,
  RF_Case<"Reflect", "reflect">, RF_Case<"Circular", "circular">]>;

def RF_PadOp : RF_Op<"pad", [Pure, AttrSizedOperandSegments]> {
  let summary = "Continues a tensor on both sides of some dims";
  let description = [{
    Along each dim, position `i` of the result is position `i - left` of the
    source. The dim in `into` says how much follows on the right; if it is the
    source's own, the op is a shift. Before 0 and past the length (with
    `unmasked`, the extent), the sequence `a b c` continues like this:

    | Mode | Result |
    |---|---|
    | `constant` | `fill fill a b c fill fill`, with 0 as the default `fill` |
    | `replicate` | `a a a b c c c` |
    | `reflect` | `c b a b c b a` |
    | `circular` | `b c a b c a b` |

    The last three give 0 for an empty sequence. RETURNN's `pad` is `unmasked`
    without `handle_dynamic_dims`, and where it adds a constant on the left only.

    ```mlir
    %shifted = rf.pad constant %x along [#T] into [#T](%t) left %counts : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B, #T, #F], f32>
    ```

    Constraints:
    - Every dim in `along` is a dim of `source`, with one dim in `into` and one `left`.
    - The result has the source's element type, its other dims and those in `into`.
    - Each `left` holds integers, over some of those other dims.
    - Only `constant` has a `fill`, with the source's element type and some of those other dims.
    - In the other modes, the lengths of no dim in `along` vary over another.
  }];
  let arguments = !con((ins RF_PadMode:$mode, RF_Tensor:$source), RF_AlongInto,
                       (ins Variadic<RF_Tensor>:$left, Optional<RF_Tensor>:$fill,
                            UnitAttr:$unmasked));
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = !strconcat("$mode $source", RF_AlongIntoFormat, [{
    `left` $left (`fill` $fill^)? (`unmasked` $unmasked^)? attr-dict
    `:` qualified(type($source)) `,` qualified(type($left)) (`fill` qualified(type($fill))^)?
    `->` qualified(type($result))
  }]);
}

def RF_ConcatOp : RF_Op<"concat", [Pure, AttrSizedOperandSegments]> {
  let summary = "Joins tensors end to end";
  let description = [{
    Each source has its own dim in `along`, and starts where the one before ends:
    at its length, or with `unmasked` at its extent. After the last comes 0. The
    other dims are broadcast, and lengths count if any source has their `per` dims.

    ```mlir
    %twice = rf.concat %x, %x along [#T, #T] into [#T4](%t4) : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T4, #F], f32>
    ```

    Constraints:
    - There is at least one source. All have the result's element type, and their dim in `along`.
    - The result has their other dims and the one dim in `into`.
    - If all dims in both lists are static, the sizes add up.
  }];
  let arguments = !con((ins Variadic<RF_Tensor>:$sources), RF_AlongInto, (ins UnitAttr:$unmasked));
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = !strconcat("$sources", RF_AlongIntoFormat, [{
    (`unmasked` $unmasked^)? attr-dict `:` qualified(type($sources)) `->` qualified(type($result))
  }]);
}

def RF_StackOp : RF_Op<"stack", [Pure]> {
  let summary = "Joins tensors along a new dim";
  let description = [{
    Position `i` of the new dim is source `i`. The other dims are broadcast.

    ```mlir
    %pair = rf.stack %counts, %counts into [#H] : !rf.tensor<[#B], i32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#H, #B], i32>
    ```

    Constraints:
    - There is at least one source, and all have the result's element type.
    - `into` is one static dim with a position for each source.
    - The result has that dim and those of the sources.
  }];
  let arguments = (ins Variadic<RF_Tensor>:$sources, RF_DimArrayAttr:$into);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat =
      "$sources `into` $into attr-dict `:` qualified(type($sources)) `->` qualified(type($result))";
}

#endif // RF_SHAPE_OPS_TD
