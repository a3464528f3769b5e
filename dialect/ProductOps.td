// Ops that sum products, which run at the speed of a matrix multiplication.

#ifndef RF_PRODUCT_OPS_TD
#define RF_PRODUCT_OPS_TD

include "Base.td"

def RF_MatmulOp : RF_Op<"matmul", [Pure]> {
  let summary = "Sums the products of two tensors along some dims";
  let description = [{
    Only valid positions take part, and the sum of none is 0. The other dims
    are matched by tag. `f16` and `bf16` accumulate in `f32`, and integers wrap.

    ```mlir
    %gram = rf.matmul %x, %x over [#F] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T], f32>
    ```

    Constraints:
    - The operands and the result hold numbers of one type. Or the result is wider:
      `f32` for `bf16` times `bf16`, and `i32` for `ui8` times `i8`.
    - Every dim in `over` is a dim of both operands, listed once.
    - The result has the other dims of both.
  }];
  let arguments = (ins RF_Tensor:$lhs, RF_Tensor:$rhs, RF_DimArrayAttr:$over);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat =
      "operands `over` $over attr-dict `:` type(operands) `->` qualified(type($result))";
}

def RF_AttentionOp : RF_Op<"attention", [Pure]> {
  let summary = "Averages values with the softmax of scores as their weights";
  let description = [{
    The same as `rf.softmax` of the scores followed by `rf.matmul` with the
    values, both over one dim of keys, so no keys give 0. Its kernel computes
    the scores block by block, with the products that they are made of, and
    never holds all of them. `--rf-decompose` finds this pair of ops. A third
    operand, such as the mask of a dropout, multiplies the softmax's result.

    ```mlir
    %pooled = rf.attention %x, %x over [#T] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #F], f32>
    ```

    Constraints:
    - The operands and the result hold floats of one type. With `f32`, the values
      may be `bf16`, and the kernel then rounds their weights to that too.
    - `over` is one dim, which the scores and the values have.
    - The result has the other dims of both, and the factors have only dims of the scores.
  }];
  let arguments = (ins RF_Tensor:$scores, RF_Tensor:$values, Optional<RF_Tensor>:$factors,
                       RF_DimArrayAttr:$over);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat =
      "operands `over` $over attr-dict `:` type(operands) `->` qualified(type($result))";
}

#endif // RF_PRODUCT_OPS_TD
