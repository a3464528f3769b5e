// Ops whose result at a position depends on that position alone.
#ifndef RF_ELEMENTWISE_OPS_TD
#define RF_ELEMENTWISE_OPS_TD

include "Base.td"

def RF_ElementwiseKind : RF_Enum<"ElementwiseKind", "elementwise function", [
  RF_Case<"Add", "add">, RF_Case<"Sub", "sub">, RF_Case<"Mul", "mul">,
  RF_Case<"TrueDiv", "truediv">, RF_Case<"FloorDiv", "floordiv">, RF_Case<"Mod", "mod">,
  RF_Case<"Pow", "pow">, RF_Case<"Maximum", "maximum">, RF_Case<"Minimum", "minimum">,
  RF_Case<"LogicalAnd", "logical_and">, RF_Case<"LogicalOr", "logical_or">,
  RF_Case<"SquaredDifference", "squared_difference">, RF_Case<"LogAddExp", "logaddexp">,
  RF_Case<"Hash", "hash">,

  RF_Case<"Equal", "equal">, RF_Case<"NotEqual", "not_equal">, RF_Case<"Less", "less">,
  RF_Case<"LessEqual", "less_equal">, RF_Case<"Greater", "greater">,
  RF_Case<"GreaterEqual", "greater_equal">,

  RF_Case<"Exp", "exp">, RF_Case<"Expm1", "expm1">, RF_Case<"Log", "log">,
  RF_Case<"Log1p", "log1p">, RF_Case<"Sqrt", "sqrt">, RF_Case<"Rsqrt", "rsqrt">,
  RF_Case<"Square", "square">, RF_Case<"Abs", "abs">, RF_Case<"Tanh", "tanh">,
  RF_Case<"Sigmoid", "sigmoid">, RF_Case<"LogSigmoid", "log_sigmoid">, RF_Case<"Sin", "sin">,
  RF_Case<"Cos", "cos">, RF_Case<"Ceil", "ceil">, RF_Case<"Floor", "floor">,
  RF_Case<"Round", "round">, RF_Case<"Relu", "relu">, RF_Case<"Elu", "elu">,
  RF_Case<"Selu", "selu">, RF_Case<"Silu", "silu">, RF_Case<"Gelu", "gelu">,
  RF_Case<"LogicalNot", "logical_not">, RF_Case<"Neg", "neg">,
  RF_Case<"Reciprocal", "reciprocal">, RF_Case<"IsFinite", "is_finite">,
  RF_Case<"IsInfinite", "is_infinite">, RF_Case<"IsNegInfinite", "is_neg_infinite">,
  RF_Case<"ExpNonpositive", "exp_nonpositive">,

  RF_Case<"Where", "where">, RF_Case<"Clip", "clip">, RF_Case<"Cast", "cast">]>;

def RF_Elementwise : OpInterface<"ElementwiseOp"> {
  let cppNamespace = "::rf";
  let description = "A function of its operands' elements, broadcast against each other by tag.";
  let methods = [InterfaceMethod<"The function.", "::rf::ElementwiseKind", "getKind">];
}

class RF_ElementwiseOp<string mnemonic> : RF_Op<mnemonic, [Pure, RF_Elementwise]> {
  let results = (outs RF_Tensor:$result);
}

// An elementwise op that is one function, named `kind` in RF_ElementwiseKind.
class RF_FixedElementwiseOp<string mnemonic, string kind> : RF_ElementwiseOp<mnemonic> {
  let assemblyFormat = "operands attr-dict `:` type(operands) `->` qualified(type($result))";
  let extraClassDeclaration = "ElementwiseKind getKind() { return ElementwiseKind::" # kind # "; }";
}

def RF_ConstantOp : RF_Op<"constant", [Pure]> {
  let summary = "A number, or a list of numbers over static dims";
  let description = [{
    ```mlir
    %half = rf.constant 0.5 : f32
    %list = rf.constant dense<[1, 2, 3, 4]> : tensor<4xi32> -> !rf.tensor<[#F], i32>
    ```

    Constraints:
    - The value has the result's element type and the sizes of its dims.
  }];
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = "attr-dict $value `` custom<ConstantType>(ref($value), type($result))";
}

def RF_IotaOp : RF_Op<"iota", [Pure]> {
  let summary = "The positions along a dim";
  let description = [{
    ```mlir
    %positions = rf.iota %t : !rf.tensor<[#T], i32>
    ```

    Constraints:
    - The result holds numbers over one dim. If that is dynamic, the op takes its value.
  }];
  let arguments = (ins Variadic<RF_Dim>:$dims);
  let results = (outs RF_Tensor:$result);
  let hasCustomAssemblyFormat = 1;
}

def RF_CombineOp : RF_ElementwiseOp<"combine"> {
  let summary = "Arithmetic on two tensors";
  let description = [{
    Kinds: `add`, `sub`, `mul`, `truediv`, `floordiv`, `mod`, `pow`, `maximum`,
    `minimum`, `logical_and`, `logical_or`, `squared_difference`, `logaddexp`,
    `hash`.

    Element types are promoted as in PyTorch. `floordiv` and `mod` round toward
    -inf. An integer zero divisor in a valid position is a run-time error; with
    `unchecked` it gives 0. `hash` takes `i64`, and is output number `rhs` (from
    0) of the generator SplitMix64 with the seed `lhs`.

    ```mlir
    %y = rf.combine logaddexp %x, %x : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T, #F], f32>
    ```

    Constraints:
    - The result has the dims of both operands and the promoted element type.
  }];
  let arguments = (ins RF_ElementwiseKind:$kind, RF_Tensor:$lhs, RF_Tensor:$rhs,
                       UnitAttr:$unchecked);
  let assemblyFormat = [{
    custom<Kind>($kind, "KindFamily::Combine") operands (`unchecked` $unchecked^)? attr-dict
    `:` type(operands) `->` qualified(type($result))
  }];
}

def RF_CompareOp : RF_ElementwiseOp<"compare"> {
  let summary = "Compares two tensors";
  let description = [{
    Kinds: `equal`, `not_equal`, `less`, `less_equal`, `greater`,
    `greater_equal`.

    ```mlir
    %same = rf.compare equal %counts, %counts : !rf.tensor<[#B], i32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B], i1>
    ```

    Constraints:
    - The result is `i1` and has the dims of both operands.
  }];
  let arguments = (ins RF_ElementwiseKind:$kind, RF_Tensor:$lhs, RF_Tensor:$rhs);
  let assemblyFormat = [{
    custom<Kind>($kind, "KindFamily::Compare") operands attr-dict
    `:` type(operands) `->` qualified(type($result))
  }];
}

def RF_ActivationOp : RF_ElementwiseOp<"activation"> {
  let summary = "A function of one tensor";
  let description = [{
    Kinds: `exp`, `expm1`, `log`, `log1p`, `sqrt`, `rsqrt`, `square`, `abs`,
    `tanh`, `sigmoid`, `log_sigmoid`, `sin`, `cos`, `ceil`, `floor`, `round`,
    `relu`, `elu`, `selu`, `silu`, `gelu`, `logical_not`, `neg`, `reciprocal`,
    `is_finite`, `is_infinite`, `is_neg_infinite`, `exp_nonpositive`.

    `exp_nonpositive` is a faster `exp` whose result is unspecified above 0.
    Functions with fractional results turn integers into `f32`.

    ```mlir
    %y = rf.activation sqrt %counts : !rf.tensor<[#B], i32> -> !rf.tensor<[#B], f32>
    ```

    Constraints:
    - The result has the source's dims.
  }];
  let arguments = (ins RF_ElementwiseKind:$kind, RF_Tensor:$source);
  let assemblyFormat = [{
    custom<Kind>($kind, "KindFamily::Activation") operands attr-dict
    `:` type(operands) `->` qualified(type($result))
  }];
}

def RF_WhereOp : RF_FixedElementwiseOp<"where", "Where"> {
  let summary = "Picks one of two values at each position";
  let description = [{
    There is no promotion: `on_false` is cast to the type of `on_true`.

    ```mlir
    %y = rf.where %ok, %counts, %counts : !rf.tensor<[], i1>, !rf.tensor<[#B], i32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B], i32>
    ```

    Constraints:
    - The condition is `i1`.
    - The result has the dims of all operands and the element type of `on_true`.
  }];
  let arguments = (ins RF_Tensor:$condition, RF_Tensor:$on_true, RF_Tensor:$on_false);
}

def RF_ClipOp : RF_FixedElementwiseOp<"clip", "Clip"> {
  let summary = "`minimum(maximum(source, low), high)`";
  let description = [{
    ```mlir
    %y = rf.clip %counts, %counts, %counts : !rf.tensor<[#B], i32>, !rf.tensor<[#B], i32>, !rf.tensor<[#B], i32> -> !rf.tensor<[#B], i32>
    ```

    Constraints:
    - The result has the dims of all operands and their promoted element type.
  }];
  let arguments = (ins RF_Tensor:$source, RF_Tensor:$low, RF_Tensor:$high);
}

def RF_CastOp : RF_FixedElementwiseOp<"cast", "Cast"> {
  let summary = "Converts to another element type";
  let description = [{
    A float becomes an integer by rounding toward 0, first to `i32` unless the
    result is `i64`; NaN and values out of that range give its lowest value.
    Integers wrap. Anything but 0 is true.

    ```mlir
    %y = rf.cast %counts : !rf.tensor<[#B], i32> -> !rf.tensor<[#B], f16>
    ```

    Constraints:
    - The result has the source's dims.
  }];
  let arguments = (ins RF_Tensor:$source);
}

def RF_ExpandDimsOp : RF_Op<"expand_dims", [Pure]> {
  let summary = "Repeats a tensor along new dims";
  let description = [{
    ```mlir
    %y = rf.expand_dims %counts by [#T, #F](%t) : !rf.tensor<[#B], i32> -> !rf.tensor<[#B, #T, #F], i32>
    ```

    Constraints:
    - The source has none of the new dims.
    - The result has the source's element type, its dims and the new ones.
  }];
  let arguments = (ins RF_Tensor:$source, RF_DimArrayAttr:$by, Variadic<RF_Dim>:$dims);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = [{
    $source `by` custom<BoundDims>($by, $dims, type($dims)) attr-dict
    `:` qualified(type($source)) `->` qualified(type($result))
  }];
}

class RF_IdentityOp<string mnemonic> : RF_Op<mnemonic, [Pure]> {
  let arguments = (ins RF_Tensor:$source);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat =
      "$source attr-dict `:` qualified(type($source)) `->` qualified(type($result))";
}

def RF_TransposeOp : RF_IdentityOp<"transpose"> {
  let summary = "The same tensor with another order of dims, or another sparse dim";
  let description = [{
    ```mlir
    %y = rf.transpose %x : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#T, #B, #F], f32>
    ```

    Constraints:
    - The result has the source's dims and element type.
  }];
}

#endif // RF_ELEMENTWISE_OPS_TD
