// Loops and branches.
#ifndef RF_CONTROL_OPS_TD
#define RF_CONTROL_OPS_TD

include "Base.td"

def RF_Carried : AnyTypeOf<[RF_Tensor, RF_Dim]>;

def RF_WhileOp : RF_Op<"while", [RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Repeats its body while a condition holds";
  let description = [{
    The first operand says whether the body runs at all, and the first value
    that the body yields says whether it runs again. The others are *carried*:
    from the operands to the body's arguments, from each iteration to the next,
    and at last to the results. The body may use any value from before the loop.

    A dim that changes is carried like a tensor. It has one tag as an argument
    and another as a result, and a carried tensor has the respective tag in its
    type. The compiler refuses to read the padding of a carried tensor whose
    lengths the loop changes.

    ```mlir
    %none = rf.static_dim : !rf.dim<#None>
    %steps = rf.while %ok, %none : !rf.tensor<[], i1>, !rf.dim<#None> -> !rf.dim<#Steps> {
    ^bb0(%before: !rf.dim<#Before>):
      %after = rf.derive_dim add %before, 1 : !rf.dim<#Before> -> !rf.dim<#After>
      %again = rf.constant false
      rf.yield %again, %after : !rf.tensor<[], i1>, !rf.dim<#After>
    }
    ```

    Constraints:
    - Both conditions are `i1` without dims.
    - Operands, arguments, yielded values and results correspond one to one.
    - A carried dim is dynamic as an argument and as a result, and comes after
      the carried dims that it varies over. Its operand and its yielded value
      may be static, or vary over only some of those dims.
    - A carried tensor keeps its element type and its dims, in any order, but
      for the tags of carried dims.
  }];
  let arguments = (ins RF_Tensor:$condition, Variadic<RF_Carried>:$initial,
                       OptionalAttr<DenseI64ArrayAttr>:$slots);
  let results = (outs Variadic<RF_Carried>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    operands `:` type(operands) (`->` type($results)^)? attr-dict-with-keyword $region
  }];
  let hasVerifier = 0;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Value getNextCondition() { return getBody()->getTerminator()->getOperand(0); }
    /// What the body carries to the next iteration.
    ::mlir::OperandRange getNext() { return getBody()->getTerminator()->getOperands().drop_front(); }
  }];
}

def RF_IfOp : RF_Op<"if", [RecursiveMemoryEffects, SingleBlock, NoRegionArguments]> {
  let summary = "Runs one of two bodies";
  let description = [{
    The results are what that body yields. Where the bodies have different dims,
    they yield these too, as `rf.while` carries them.

    ```mlir
    %y = rf.if %ok : !rf.tensor<[], i1> -> !rf.tensor<[#B], i32> {
      rf.yield %counts : !rf.tensor<[#B], i32>
    } else {
      %negated = rf.activation neg %counts : !rf.tensor<[#B], i32> -> !rf.tensor<[#B], i32>
      rf.yield %negated : !rf.tensor<[#B], i32>
    }
    ```

    Constraints:
    - The condition is `i1` without dims.
    - Each body yields the results under the rules of `rf.while`.
  }];
  let arguments = (ins RF_Tensor:$condition);
  let results = (outs Variadic<RF_Carried>:$results);
  let regions = (region SizedRegion<1>:$on_true, SizedRegion<1>:$on_false);
  let assemblyFormat = [{
    $condition `:` qualified(type($condition)) (`->` type($results)^)? attr-dict-with-keyword
    $on_true `else` $on_false
  }];
  let hasVerifier = 0;
  let hasRegionVerifier = 1;
}

def RF_YieldOp : RF_Op<"yield", [Pure, Terminator, ParentOneOf<["KernelOp", "WhileOp", "IfOp"]>]> {
  let summary = "Ends the body of a kernel, a loop or a branch";
  let arguments = (ins Variadic<RF_Carried>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let hasVerifier = 0;
}

def RF_AppendOp : RF_Op<"append", [Pure]> {
  let summary = "Continues a carried tensor in its own memory";
  let description = [{
    The same as `rf.concat` of `source` and `tail`, whose dims are in `along`.
    Without a second dim there, `tail` is one position. In a loop, the cost
    is that of `tail` alone, however long `source` has become.
    `--rf-append-in-place` creates this op.

    ```mlir
    %longer = rf.derive_dim add %t, 1 : !rf.dim<#T> -> !rf.dim<#N>
    %frame = rf.reduce sum %x over [#T] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #F], f32>
    %y = rf.append %x, %frame along [#T] into [#N](%longer) : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #F], f32> -> !rf.tensor<[#N, #B, #F], f32>
    ```

    Constraints:
    - The operands and the result have one element type, and the same dims but
      for those in `along` and `into`.
    - The dim in `into` is as long as both together; else the result is undefined.
    - The lengths of no other dim vary over one in `along` or `into`.
  }];
  let arguments = (ins RF_Tensor:$source, RF_Tensor:$tail, RF_DimArrayAttr:$along,
                       RF_DimArrayAttr:$into, Variadic<RF_Dim>:$dims);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = [{
    $source `,` $tail `along` $along `into` custom<BoundDims>($into, $dims, type($dims)) attr-dict
    `:` qualified(type($source)) `,` qualified(type($tail)) `->` qualified(type($result))
  }];
}

#endif // RF_CONTROL_OPS_TD
