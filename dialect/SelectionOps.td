// Ops that choose positions by the values there.
#ifndef RF_SELECTION_OPS_TD
#define RF_SELECTION_OPS_TD

include "ShapeOps.td"

def RF_SortOp : RF_Op<"sort", [Pure]> {
  let summary = "The least or the greatest elements along some dims, in order";
  let description = [{
    The length of `into` says how many elements to give, so this is both `sort`
    and `top_k`. Each comes with its position along each dim of `along`.

    Only valid positions take part. NaN is greater than +inf, and -0 equals 0.
    Of equal elements, the one at the lowest row-major position comes first.
    After the last element come the position 0 and the type's highest value,
    or with `descending` its lowest.

    ```mlir
    %best, %frames, %features = rf.sort descending %x along [#T, #F] into [#K] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #K], f32>, !rf.tensor<[#B, #K], i64>, !rf.tensor<[#B, #K], i64>
    ```

    Constraints:
    - `along` lists at least one dim of `source`, each once, and `into` is one dim.
    - The values have the source's element type, its other dims and that in `into`.
    - There is one `i64` tensor of positions per dim in `along`, over the same dims.
    - If all dims in both lists are static, `along` has at least as many positions as `into`.
  }];
  let arguments = !con((ins RF_Tensor:$source), RF_AlongInto,
                       (ins UnitAttr:$descending, OptionalAttr<DenseI64ArrayAttr>:$slots));
  let results = (outs RF_Tensor:$values, Variadic<RF_Tensor>:$positions);
  let assemblyFormat = !strconcat("(`descending` $descending^)? $source", RF_AlongIntoFormat,
                                  "attr-dict `:` qualified(type($source)) `->` type(results)");
}

def RF_SearchSortedOp : RF_Op<"search_sorted", [Pure]> {
  let summary = "Finds the place of values in an ascending sequence";
  let description = [{
    The result counts the valid elements of `sorted` that are less than the
    value, or with `right` not greater, in the order of `rf.sort`. It takes a
    bisection, so an unsorted sequence gives some number up to its length.

    ```mlir
    %ends = rf.cumsum %labels over [#T] : !rf.tensor<[#B, #T], i32, sparse #V>
    %places = rf.search_sorted right %counts in %ends along [#T] : !rf.tensor<[#B], i32>, !rf.tensor<[#B, #T], i32, sparse #V> -> !rf.tensor<[#B], i32>
    ```

    Constraints:
    - The operands have one element type, and `along` is one dim of `sorted`.
    - `values` has the other dims of `sorted`, and the lengths of none of those vary over `along`.
    - The result is `i32` and has the dims of `values`.
  }];
  let arguments = (ins RF_Tensor:$values, RF_Tensor:$sorted, RF_DimArrayAttr:$along,
                       UnitAttr:$right, OptionalAttr<DenseI64ArrayAttr>:$slots);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = [{
    (`right` $right^)? $values `in` $sorted `along` $along attr-dict
    `:` qualified(type($values)) `,` qualified(type($sorted)) `->` qualified(type($result))
  }];
}

def RF_MaskedSelectOp : RF_Op<"masked_select", [Pure]> {
  let summary = "Lists the elements at which a mask is true";
  let description = [{
    The order is row-major over `along`, and the mask's padding is false. After
    the last selected element comes 0. To get exactly those elements, bind the
    dim in `into` to the sum of the mask.

    ```mlir
    %first = rf.masked_select %x where %mask along [#B, #T] into [#H] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T], i1> -> !rf.tensor<[#H, #F], f32>
    ```

    Constraints:
    - The mask is `i1`. `along` lists at least one of its dims, each once, and `into` is one dim.
    - The result has the source's element type, the other dims of both operands and that in `into`.
  }];
  let arguments = !con((ins RF_Tensor:$source, RF_Tensor:$mask), RF_AlongInto);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = !strconcat("$source `where` $mask", RF_AlongIntoFormat, [{
    attr-dict `:` qualified(type($source)) `,` qualified(type($mask)) `->` qualified(type($result))
  }]);
}

def RF_MaskedScatterOp : RF_Op<"masked_scatter", [Pure]> {
  let summary = "Puts a list of elements where a mask is true";
  let description = [{
    The inverse of `rf.masked_select`: the valid positions at which the mask is
    true, row-major over `into`, get the source's elements along `along`. The
    others get `backup`, or 0. Too few elements are a run-time error, and spare
    ones are ignored.

    ```mlir
    %spread = rf.masked_scatter %filter where %mask along [#V] into [#B, #T] : !rf.tensor<[#V, #F, #K], f32>, !rf.tensor<[#B, #T], i1> -> !rf.tensor<[#B, #T, #F, #K], f32>
    ```

    Constraints:
    - The mask is `i1`. `into` lists at least one of its dims, each once.
    - `along` is one dim of `source`.
    - The result has the source's element type, its other dims and those of the mask.
    - `backup` has the result's element type and some of its dims.
  }];
  let arguments = (ins RF_Tensor:$source, RF_Tensor:$mask, RF_DimArrayAttr:$along,
                       RF_DimArrayAttr:$into, Optional<RF_Tensor>:$backup);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = [{
    $source `where` $mask `along` $along `into` $into (`backup` $backup^)? attr-dict
    `:` qualified(type($source)) `,` qualified(type($mask)) (`,` qualified(type($backup))^)?
    `->` qualified(type($result))
  }];
}

#endif // RF_SELECTION_OPS_TD
