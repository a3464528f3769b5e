// Ops that bind dims or read their sizes.
#ifndef RF_DIM_OPS_TD
#define RF_DIM_OPS_TD

include "Base.td"

def RF_DeriveKind : RF_Enum<"DeriveKind", "arithmetic on dims", [
  RF_Case<"Add", "add">, RF_Case<"Sub", "sub">, RF_Case<"SubLeft", "sub_left">,
  RF_Case<"Mul", "mul">, RF_Case<"FloorDiv", "floordiv">, RF_Case<"DivLeft", "div_left">,
  RF_Case<"DivRight", "div_right">, RF_Case<"CeilDiv", "ceildiv">,
  RF_Case<"CeilDivLeft", "ceildiv_left">]>;

def RF_StaticDimOp : RF_Op<"static_dim", [Pure]> {
  let summary = "Gives a static dim a value, so that others can be derived from it";
  let description = [{
    ```mlir
    %f = rf.static_dim : !rf.dim<#F>
    ```
  }];
  let results = (outs RF_Dim:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def RF_DeriveDimOp : RF_Op<"derive_dim", [Pure]> {
  let summary = "Binds a dim whose lengths follow from those of others";
  let description = [{
    Either operand may be an integer. A dynamic sum or difference stops at 0;
    products and static sums do not. Left and right forms give the same lengths.
    A negative length is an error once the dim labels an axis.

    `--rf-canonicalize-dims` records in `from` the operand that represents the
    result.

    ```mlir
    %t4 = rf.derive_dim ceildiv %t, 4 : !rf.dim<#T> -> !rf.dim<#T4>
    ```

    Constraints:
    - The result varies over the `per` dims of both operands.
    - The result is static if both operands are, and then has the computed size.
    - A constant divisor is not 0.
  }];
  let arguments = (ins RF_DeriveKind:$kind, Variadic<RF_Dim>:$dims,
                       OptionalAttr<I64Attr>:$lhs_constant, OptionalAttr<I64Attr>:$rhs_constant,
                       OptionalAttr<RF_DimAttr>:$from);
  let results = (outs RF_Dim:$result);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    /// An operand as a dim value or an integer attribute.
    ::mlir::OpFoldResult getLhs();
    ::mlir::OpFoldResult getRhs();
  }];
}

def RF_BindDimOp : RF_Op<"bind_dim", [Pure]> {
  let summary = "Binds a dim to lengths that the program computed";
  let description = [{
    A valid length outside `[0, 2^31)` is a run-time error.

    ```mlir
    %n = rf.bind_dim %counts : !rf.tensor<[#B], i32> -> !rf.dim<#N>
    ```

    Constraints:
    - `lengths` holds integers, over exactly the `per` dims of the dynamic result.
  }];
  let arguments = (ins RF_Tensor:$lengths);
  let results = (outs RF_Dim:$result);
  let assemblyFormat =
      "$lengths attr-dict `:` qualified(type($lengths)) `->` qualified(type($result))";
}

class RF_DimQueryOp<string mnemonic> : RF_Op<mnemonic, [Pure]> {
  let arguments = (ins RF_Dim:$dim);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = "$dim attr-dict `:` qualified(type($dim)) `->` qualified(type($result))";
}

def RF_DimSizeOp : RF_DimQueryOp<"dim_size"> {
  let summary = "The lengths of a dim";
  let description = [{
    ```mlir
    %lengths = rf.dim_size %t : !rf.dim<#T> -> !rf.tensor<[#B], i32>
    ```

    Constraints:
    - The result holds integers, over exactly the `per` dims.
  }];
}

def RF_DimExtentOp : RF_DimQueryOp<"dim_extent"> {
  let summary = "The largest length of a dim, or 0 if it has none";
  let description = [{
    ```mlir
    %longest = rf.dim_extent %t : !rf.dim<#T> -> !rf.tensor<[], i32>
    ```

    Constraints:
    - The result is an integer without dims.
  }];
}

class RF_ShapeQueryOp<string mnemonic, string flag> : RF_Op<mnemonic, [Pure]> {
  let arguments = !con((ins RF_DimArrayAttr:$shape, Variadic<RF_Dim>:$dims),
                       !dag(ins, [UnitAttr], [flag]));
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = "custom<BoundDims>($shape, $dims, type($dims)) (`" # flag # "` $" # flag #
                       "^)? attr-dict `:` qualified(type($result))";
}

def RF_NumElementsOp : RF_ShapeQueryOp<"num_elements", "unmasked"> {
  let summary = "Counts the valid cells of a shape";
  let description = [{
    With `unmasked`, the result is the product of the extents.

    ```mlir
    %frames = rf.num_elements [#B, #T](%b, %t) : !rf.tensor<[], i64>
    ```

    Constraints:
    - The result is `i64`. Its dims are the `per` dims that `shape` lacks, or
      none with `unmasked`.
  }];
}

def RF_MaskedFractionOp : RF_ShapeQueryOp<"masked_fraction", "inverse"> {
  let summary = "The share of a padded shape's cells that are valid";
  let description = [{
    With `inverse`, the result is the reciprocal: the factor that turns a mean
    over the zero-padded tensor into the masked mean.

    ```mlir
    %factor = rf.masked_fraction [#T](%t) inverse : !rf.tensor<[#B], f32>
    ```

    Constraints:
    - The result is `f32`. Its dims are the `per` dims that `shape` lacks.
  }];
}

#endif // RF_DIM_OPS_TD
