// Ops that ask for gradients or change them.
#ifndef RF_GRADIENT_OPS_TD
#define RF_GRADIENT_OPS_TD

include "Base.td"

def RF_GradientOp : RF_Op<"gradient", [Pure, AttrSizedOperandSegments]> {
  let summary = "The gradients of a weighted sum of tensors";
  let description = [{
    Differentiates the sum of all valid elements of the `outputs`, each times its
    element in `seeds`, with respect to each of the `sources`. The seeds count as
    constants, and are 1 by default. A source that the sum does not depend on gets
    0. `--rf-differentiate` replaces this op, also before `rf-run` runs it.

    | Where a function has no derivative | Gradient |
    |---|---|
    | `abs` and `relu` at 0, and the steps of `floor`, `ceil`, `round` and `floordiv` | 0 |
    | a tie in a maximum or a minimum of any kind | equal shares |
    | `rf.clip` at a limit | all to the source |
    | an input of -inf to `logaddexp`, a logsumexp or a softmax | 0 |

    ```mlir
    %y = rf.activation tanh %x : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T, #F], f32>
    %slope = rf.gradient %y wrt %x : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T, #F], f32>
    ```

    Constraints:
    - There is at least one output and one source, and all hold floats.
    - There are no seeds, or one for each output with its type.
    - Each source is an argument of the function or the result of an `rf.watch`.
    - The results have the types of the sources.
  }];
  let arguments = (ins Variadic<RF_Tensor>:$outputs, Variadic<RF_Tensor>:$seeds,
                       Variadic<RF_Tensor>:$sources);
  let results = (outs Variadic<RF_Tensor>:$results);
  let hasCustomAssemblyFormat = 1;
}

class RF_MarkerOp<string mnemonic, list<Trait> traits>
    : RF_Op<mnemonic, !listconcat(traits, [AllTypesMatch<["source", "result"]>])> {
  let arguments = (ins RF_Tensor:$source);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = "$source attr-dict `:` qualified(type($source))";
}

def RF_WatchOp : RF_MarkerOp<"watch", []> {
  let summary = "The same tensor, as one that `rf.gradient` can ask about";
  let description = [{
    A gradient with respect to the result counts only the ops that use this
    result. So passes never merge it with an equal tensor.

    ```mlir
    %watched = rf.watch %x : !rf.tensor<[#B, #T, #F], f32>
    ```

    Constraints:
    - The source holds floats.
  }];
  // The effect keeps two such ops apart, and lets an unused one go.
  let results = (outs Res<RF_Tensor, "", [MemAlloc]>:$result);
}

def RF_StopGradientOp : RF_MarkerOp<"stop_gradient", [Pure]> {
  let summary = "The same tensor, as a constant for all gradients";
  let description = [{
    ```mlir
    %fixed = rf.stop_gradient %x : !rf.tensor<[#B, #T, #F], f32>
    ```

    Constraints:
    - The source holds floats.
  }];
}

def RF_ScaledGradientOp
    : RF_Op<"scaled_gradient", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "The same tensor, whose gradient changes on its way back";
  let description = [{
    If the result has the gradient `g`, the source gets `g * scale + shift`. With
    `over`, the shift is multiplied by the sum of `abs(g)` along those dims, which
    is how RETURNN smooths labels.

    ```mlir
    %minus = rf.constant -1.0 : f32
    %reversed = rf.scaled_gradient %x scale %minus : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[], f32>
    ```

    Constraints:
    - The source holds floats, and `scale` and `shift` have only dims of it.
    - `over` needs a shift, and lists dims of the source.
  }];
  let arguments = (ins RF_Tensor:$source, RF_Tensor:$scale, Optional<RF_Tensor>:$shift,
                       OptionalAttr<RF_DimArrayAttr>:$over);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = [{
    $source `scale` $scale (`shift` $shift^)? (`over` $over^)? attr-dict
    `:` qualified(type($source)) `,` qualified(type($scale)) (`,` qualified(type($shift))^)?
  }];
}

def RF_PauseOp : RF_Op<"pause"> {
  let summary = "Hands results to the caller, and goes on with its answers";
  let description = [{
    This is how one program is both the forward and the backward pass of
    `rf_mlir.jit`: its intermediate tensors stay in the workspace, while PyTorch
    computes the seeds of an `rf.gradient`. `answered` lists the operands for which
    the caller gives a tensor of the same shape. A caller that runs the program
    in one go, as an executable does, answers with ones.

    ```mlir
    %y = rf.activation tanh %x : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T, #F], f32>
    %seed = rf.pause %y answered [0] : !rf.tensor<[#B, #T, #F], f32> -> !rf.tensor<[#B, #T, #F], f32>
    ```

    Constraints:
    - A function has at most one such op, outside all loops and branches.
    - There is at least one operand.
    - Each result has the type of its operand in `answered`, which holds floats.
    - To compile, the operands must be the first results of the function, in order.
  }];
  let arguments = (ins Variadic<RF_Tensor>:$values, DenseI64ArrayAttr:$answered);
  let results = (outs Variadic<RF_Tensor>:$answers);
  let assemblyFormat =
      "$values `answered` $answered attr-dict `:` type($values) (`->` type($answers)^)?";
}

#endif // RF_GRADIENT_OPS_TD
