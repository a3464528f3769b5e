// Ops that the compiler adds on the way to native code.
#ifndef RF_KERNEL_OPS_TD
#define RF_KERNEL_OPS_TD

include "ElementwiseOps.td"

def RF_AssertOp : RF_Op<"assert"> {
  let summary = "Ends the run with an error unless a condition holds";
  let description = [{
    The message is the strings with the values between them. With `warn`, it goes
    to the standard error stream, and the run continues.

    ```mlir
    rf.assert %ok, ["the input is not sorted"] : !rf.tensor<[], i1>
    ```

    Constraints:
    - The condition is `i1` and the values are `i64`, all without dims.
    - There is one more string than values, and at most two values.
  }];
  let arguments = (ins RF_Tensor:$condition, StrArrayAttr:$message, Variadic<RF_Tensor>:$values,
                       UnitAttr:$warn);
  let assemblyFormat =
      "$condition `,` $message (`(` $values^ `)`)? (`warn` $warn^)? attr-dict `:` type(operands)";
}

def RF_KernelOp : RF_Op<"kernel", [RecursiveMemoryEffects, SingleBlock, NoRegionArguments]> {
  let summary = "Ops that run as one parallel loop";
  let description = [{
    Each position along the `parallel` dims is a task that no other depends on.
    A task stores the results of `rf.reduce` and `rf.keep`, and computes all
    other values where they are used. `--rf-plan-memory` gives each result a
    workspace slot in `slots`, or -1 if the function returns it.

    A kernel may instead start with `rf.matmul` ops, and perhaps an
    `rf.attention` whose scores they give. It then has no `rf.reduce`, and its
    `rf.keep` ops read each element of their result in place.

    A kernel `at_load` reads only weights and the results of other such kernels.
    It runs once, when the weights are loaded.

    ```mlir
    %y = rf.kernel parallel [#B] {
      %negated = rf.activation neg %counts : !rf.tensor<[#B], i32> -> !rf.tensor<[#B], i32>
      %kept = rf.keep %negated : !rf.tensor<[#B], i32> -> !rf.tensor<[#B], i32>
      rf.yield %kept : !rf.tensor<[#B], i32>
    } -> !rf.tensor<[#B], i32>
    ```

    Constraints:
    - Every stored value has the `parallel` dims.
    - The body yields distinct results of its own `rf.keep` ops.
  }];
  let arguments = (ins RF_DimArrayAttr:$parallel, OptionalAttr<DenseI64ArrayAttr>:$slots,
                       UnitAttr:$at_load);
  let results = (outs Variadic<RF_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`at_load` $at_load^)? `parallel` $parallel attr-dict-with-keyword $region `->` type($results)
  }];
  let hasVerifier = 0;
  let hasRegionVerifier = 1;
}

def RF_KeepOp : RF_IdentityOp<"keep"> {
  let summary = "Has a kernel compute a value once and store it";
  let description = [{
    Constraints:
    - The op is in a kernel, and the result has the source's dims and element type.
  }];
}

#endif // RF_KERNEL_OPS_TD
