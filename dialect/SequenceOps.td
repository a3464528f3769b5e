// Ops that go through sequences step by step.
#ifndef RF_SEQUENCE_OPS_TD
#define RF_SEQUENCE_OPS_TD

include "Base.td"

def RF_LstmOp : RF_Op<"lstm", [Pure, AllTypesMatch<["last_h", "last_c"]>]> {
  let summary = "A layer of long short-term memory";
  let description = [{
    `channels` names the input channels and the hidden ones. For each frame `x`
    along the dim in `along`, the four quarters `i f g o` of
    `ff_weight * x + rec_weight * h + bias` give the next state:

    - `c = sigmoid(f) * c + sigmoid(i) * tanh(g)`
    - `h = sigmoid(o) * tanh(c)`

    The results are `h` after each frame, with 0 as its padding, and `h` and `c`
    after each sequence's last frame. An empty sequence keeps its state. If
    `along` is empty, the source is one frame. All other dims of the source and
    the state are batch dims, which are broadcast. `f16` and `bf16` compute in `f32`.

    ```mlir
    %zero = rf.constant dense<0.0> : tensor<2xf32> -> !rf.tensor<[#H], f32>
    %ff = rf.constant dense<0.1> : tensor<8x4xf32> -> !rf.tensor<[#G, #F], f32>
    %rec = rf.constant dense<0.5> : tensor<8x2xf32> -> !rf.tensor<[#G, #H], f32>
    %y, %h, %c = rf.lstm %x, %zero, %zero, %ff, %rec along [#T] channels [#F, #H] : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#H], f32>, !rf.tensor<[#H], f32>, !rf.tensor<[#G, #F], f32>, !rf.tensor<[#G, #H], f32> -> !rf.tensor<[#B, #T, #H], f32>, !rf.tensor<[#B, #H], f32>
    ```

    Constraints:
    - The operands and the results hold floats of one type.
    - `along` is at most one dim of `source`, and the lengths of no batch dim vary over it.
    - The channels are static. `source` has the input ones, and `h` and `c` the hidden ones.
    - `ff_weight` has the input channels and `rec_weight` the hidden ones. Their
      one other dim, which is also that of `bias`, is four times as large as the hidden one.
    - Neither these three dims nor that in `along` is a batch dim.
    - The results have the batch dims and the hidden channels, and the first also `along`.
  }];
  let arguments = (ins RF_Tensor:$source, RF_Tensor:$h, RF_Tensor:$c, RF_Tensor:$ff_weight,
                       RF_Tensor:$rec_weight, Optional<RF_Tensor>:$bias, RF_DimArrayAttr:$along,
                       RF_DimArrayAttr:$channels);
  let results = (outs RF_Tensor:$result, RF_Tensor:$last_h, RF_Tensor:$last_c);
  let assemblyFormat = [{
    $source `,` $h `,` $c `,` $ff_weight `,` $rec_weight (`,` $bias^)? `along` $along
    `channels` $channels attr-dict `:` qualified(type($source)) `,` qualified(type($h)) `,`
    qualified(type($c)) `,` qualified(type($ff_weight)) `,` qualified(type($rec_weight))
    (`,` qualified(type($bias))^)? `->` qualified(type($result)) `,` qualified(type($last_h))
  }];
  let extraClassDeclaration = [{
    DimAttr getInputDim() { return ::llvm::cast<DimAttr>(getChannels()[0]); }
    DimAttr getHiddenDim() { return ::llvm::cast<DimAttr>(getChannels()[1]); }
    DimAttr getGatesDim();
  }];
}

class RF_CtcOp<string mnemonic, dag flags, string flagsFormat> : RF_Op<mnemonic, [Pure]> {
  let arguments = !con((ins RF_Tensor:$log_probs, RF_Tensor:$targets, RF_DimArrayAttr:$along,
                            RF_DimArrayAttr:$classes, I64Attr:$blank, UnitAttr:$no_label_loop),
                       flags);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat = !strconcat([{
    operands `along` $along `classes` $classes `blank` $blank (`no_label_loop` $no_label_loop^)?
  }], flagsFormat, "attr-dict `:` type(operands) `->` qualified(type($result))");
  let extraClassDeclaration = [{
    DimAttr getTimeDim() { return ::llvm::cast<DimAttr>(getAlong()[0]); }
    DimAttr getTargetDim() { return ::llvm::cast<DimAttr>(getAlong()[1]); }
    DimAttr getClassDim() { return ::llvm::cast<DimAttr>(getClasses()[0]); }
  }];
}

def RF_CtcLossOp : RF_CtcOp<"ctc_loss", (ins UnitAttr:$max_approx, UnitAttr:$zero_infinity),
    "(`max_approx` $max_approx^)? (`zero_infinity` $zero_infinity^)?"> {
  let summary = "The negative log probability of all alignments of targets to frames";
  let description = [{
    `along` names the frames of `log_probs` and the positions of `targets`. An
    alignment has one class per frame, and gives the targets once repetitions
    and then blanks are removed. With `no_label_loop`, only blanks are removed.
    All other dims are batch dims, which are broadcast. A target that is no
    class is a run-time error if its sequence has frames.

    | Keyword | Result | If no alignment has a probability above 0 |
    |---|---|---|
    | none | the sum over all alignments | +inf |
    | `max_approx` | that of `rf.ctc_best_path` alone | that of blanks alone |
    | `zero_infinity` | 0 in place of +inf | |

    ```mlir
    %loss = rf.ctc_loss %x, %labels along [#T, #T] classes [#F] blank 3 : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T], i32, sparse #V> -> !rf.tensor<[#B], f32>
    ```

    Constraints:
    - `log_probs` holds floats, over the first dim in `along` and the one static dim in `classes`.
    - `targets` holds integers, over the second dim in `along`.
    - None of these three is a batch dim, and the lengths of no batch dim vary over one.
    - `blank` is a class.
    - The result has the batch dims. It is `f64` if `log_probs` is, else `f32`.
  }];
}

def RF_CtcBestPathOp : RF_CtcOp<"ctc_best_path", (ins), ""> {
  let summary = "The most probable alignment of targets to frames";
  let description = [{
    The alignments are those of `rf.ctc_loss`. Of equally probable ones, the
    result is the one that is the least far through the targets and their blanks
    at the last frame, else at the one before, and so on. It is all blanks if no
    alignment has a probability above 0, and its padding is blank.

    ```mlir
    %path = rf.ctc_best_path %x, %labels along [#T, #T] classes [#F] blank 3 : !rf.tensor<[#B, #T, #F], f32>, !rf.tensor<[#B, #T], i32, sparse #V> -> !rf.tensor<[#B, #T], i32, sparse #F>
    ```

    Constraints:
    - The operands and attributes are as for `rf.ctc_loss`.
    - The result is `i32`, over the batch dims and the frames.
  }];
}

def RF_EditDistanceOp : RF_Op<"edit_distance", [Pure]> {
  let summary = "The fewest insertions, deletions and substitutions between two sequences";
  let description = [{
    `along` names the positions of each operand. All other dims are batch dims,
    which are broadcast.

    ```mlir
    %wanted = rf.constant dense<[2, 1, 0]> : tensor<3xi32> -> !rf.tensor<[#K], i32>
    %errors = rf.edit_distance %labels, %wanted along [#T, #K] : !rf.tensor<[#B, #T], i32, sparse #V>, !rf.tensor<[#K], i32> -> !rf.tensor<[#B], i32>
    ```

    Constraints:
    - Each operand holds integers, over its dim in `along`.
    - Neither of these is a batch dim, and the lengths of no batch dim vary over one.
    - The result is `i32`, over the batch dims.
  }];
  let arguments = (ins RF_Tensor:$lhs, RF_Tensor:$rhs, RF_DimArrayAttr:$along);
  let results = (outs RF_Tensor:$result);
  let assemblyFormat =
      "operands `along` $along attr-dict `:` type(operands) `->` qualified(type($result))";
}

#endif // RF_SEQUENCE_OPS_TD
