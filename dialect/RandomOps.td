// Random numbers, as a function of a key and a position.
#ifndef RF_RANDOM_OPS_TD
#define RF_RANDOM_OPS_TD

include "Base.td"

def RF_Distribution : RF_Enum<"Distribution", "distribution of random numbers", [
  RF_Case<"Uniform", "uniform">, RF_Case<"Normal", "normal">]>;

def RF_RandomOp : RF_Op<"random", [Pure]> {
  let summary = "Pseudo-random numbers";
  let description = [{
    The op has no state: other numbers take another `key`. An element's 64 bits
    start as the `hash` (see `rf.combine`) of the key and 0, and are then hashed
    with its position along each dim of `shape` in turn. So they depend neither
    on lengths nor on the order in memory.

    | Distribution | `first`, `second` | Result |
    |---|---|---|
    | `uniform` | low, high | in `[low, high)`, or `low` if that is empty |
    | `normal` | mean, standard deviation | by the Box-Muller transform |
    | `normal` with `within` | the same | between two numbers of standard deviations from the mean, by the inverse of the distribution function in `f32` |

    ```mlir
    %key = rf.constant 7 : i64
    %low = rf.constant -1.0 : f32
    %high = rf.constant 1.0 : f32
    %noise = rf.random uniform(%low, %high) key %key over [#B, #T](%b, %t) : !rf.tensor<[], f32>, !rf.tensor<[], f32>, !rf.tensor<[], i64> -> !rf.tensor<[#B, #T], f32>
    ```

    Constraints:
    - The result has the dims in `shape`, and holds floats, or for `uniform` also integers.
    - The key is `i64`, and so are `first` and `second` for integers. For floats they have the result's type.
    - The operands have only dims of the result.
    - Only `normal` has `within`, which is two ascending numbers.
  }];
  let arguments = (ins RF_Distribution:$distribution, RF_Tensor:$first, RF_Tensor:$second,
                       RF_Tensor:$key, RF_DimArrayAttr:$shape, Variadic<RF_Dim>:$dims,
                       OptionalAttr<DenseF64ArrayAttr>:$within);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = [{
    $distribution `(` $first `,` $second `)` (`within` $within^)? `key` $key
    `over` custom<BoundDims>($shape, $dims, type($dims)) attr-dict
    `:` qualified(type($first)) `,` qualified(type($second)) `,` qualified(type($key))
    `->` qualified(type($result))
  }];
}

#endif // RF_RANDOM_OPS_TD
