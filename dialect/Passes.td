// The passes, in the order in which the pipelines run them.
include "mlir/Pass/PassBase.td"

class RF_FunctionPass<string name> : Pass<name, "::mlir::func::FuncOp"> {
  let dependentDialects = ["::rf::RFDialect"];
}

#ifdef RF_AUTODIFF
def Differentiate : RF_FunctionPass<"rf-differentiate"> {
  let summary = "Replace each rf.gradient by the ops that compute it";
  let description = [{
    This is reverse-mode differentiation. A program with an `rf.gradient` first goes
    through the passes up to `--rf-resolve-padding`, so only valid positions have
    gradients. The backward ops are ordinary ones, which later passes fuse like any
    others. The pass also removes `rf.watch`, `rf.stop_gradient` and `rf.scaled_gradient`.

    | Op | Its backward ops |
    |---|---|
    | a view, such as a slice or the windows of a convolution | the inverse view, and a sum where windows overlap |
    | another gather | a scatter |
    | an attention | its scores again, so the forward pass keeps none; the attribute `rf.recomputed` keeps these copies from being merged with their originals |
    | a loop | a loop that goes back through what each step has recorded |
  }];
}
#endif

#ifdef RF_TRANSFORMS
def ExpandRecurrences : RF_FunctionPass<"rf-expand-recurrences"> {
  let summary = "Express LSTM, CTC and the edit distance by loops";
  let description = [{
    Each becomes an `rf.while` in which a sequence keeps its state after its end.

    | Op | Before the loop | One step |
    |---|---|---|
    | `rf.lstm` | the input's product, for all frames | one frame: a matmul and the gates |
    | `rf.ctc_loss` | the score of each state at each frame | one frame, for all states |
    | `rf.ctc_best_path` | the same | the same; a second loop follows the best moves back |
    | `rf.edit_distance` | | one anti-diagonal of the table of distances |
  }];
}

def CanonicalizeDims : RF_FunctionPass<"rf-canonicalize-dims"> {
  let summary = "Fold dim derivations and merge equal tags";
  let description = [{
    Dims whose lengths are provably equal form a class. The proof is a normal
    form built by these rules and no others:

    - sums and products are expanded, and static dims count as their sizes;
    - the stop at 0 is dropped from a sum without negative terms, and
      `(x - a) - b` stops once;
    - a division by a positive constant takes out the terms that it divides;
    - `ceildiv(x, c)` is `(x + c - 1) // c`, and nested divisions are one;
    - `rf.bind_dim` ops of one tensor, or of a dim's own lengths, give equal dims.

    So `(T - 3) + 3` is not `T`, and `(F * T) // T` is not `F`: both fail for
    short sequences.

    Tags of one class are merged unless they meet in a type or an op, where two
    tags are two axes. The survivor is a tag of the signature, else one that is
    not auto-generated, else the first with per-sequence lengths, else the first
    with a kind. Tags that stay apart still share their lengths. Each remaining
    derivation names its representative, chosen in the same order.
  }];
}

def NormalizeLoops : RF_FunctionPass<"rf-normalize-loops"> {
  let summary = "Turn branches into loops, and carry only what is needed";
  let description = [{
    An `rf.if` becomes two loops that run at most once, so later passes know one
    op with a body. Each carried dim gets lengths over all its `per` dims. A
    carried tensor that never changes is dropped, and so is any carried value
    on which no result or assertion depends.
  }];
}

def AppendInPlace : RF_FunctionPass<"rf-append-in-place"> {
  let summary = "Let carried tensors grow in their own memory";
  let description = [{
    An `rf.pad` by one constant position or an `rf.concat` of two tensors becomes
    an `rf.append`, if it continues an argument of the loop around it. Those are
    how RETURNN extends key/value caches and tensor arrays.
  }];
}

def IndexCaches : RF_FunctionPass<"rf-index-caches"> {
  let summary = "Reorder indices in place of the caches of a beam";
  let description = [{
    A beam search appends to each cache and then gathers it along the beam, which
    copies all earlier steps. After this pass the rows stay in the *slots* that
    they were written to, and the loop carries the slot of each hypothesis at
    each step. Hypotheses with a common prefix then read the same memory.
  }];
}

def ExpandDerivedDims : RF_FunctionPass<"rf-expand-derived-dims"> {
  let summary = "Compute the lengths of derived dims with tensor ops";
  let description = [{
    Each `rf.derive_dim` becomes arithmetic on `rf.dim_size`, followed by
    `rf.bind_dim` if the dim labels an axis.
  }];
}

def ExpandViews : RF_FunctionPass<"rf-expand-views"> {
  let summary = "Express the shape and window ops by gathers";
  let description = [{
    Each op becomes a view: a gather at indices that are arithmetic on iotas and
    sizes. Pooling reduces a view of windows, and a convolution or an STFT
    multiplies one with a matrix. A transposed convolution multiplies first and
    then adds up the products that overlap. A masked select gathers at the
    positions of its sorted mask, and a masked scatter at the mask's running sum.

    The gather of an `unmasked` op is `unmasked` too, unless the source was
    masked with what the op puts past the end anyway.
  }];
}

def InsertChecks : RF_FunctionPass<"rf-insert-checks"> {
  let summary = "Turn the run-time errors of ops into assertions";
  let description = [{
    Gathers, scatters and integer divisions become `unchecked`, and an
    `rf.assert` before each checks its valid positions. The message names the
    source line and the inputs that the faulty operand comes from.
  }];
}

def ResolvePadding : RF_FunctionPass<"rf-resolve-padding"> {
  let summary = "Remove all reads of padding";
  let description = [{
    An `unmasked` op becomes a masked one if its operand was masked with the
    neutral element of the reduction, or if it is a gather whose indices provably
    stay below the lengths. For any other, the producers of its operands are
    repeated over a dim that is as long as the extent, and a remark names the op.

    After that no position beyond a length exists. So sequence masks and other
    comparisons that provably hold fold away, and gathers that provably stay
    within the lengths become `in_bounds`. Views must be expanded first.
  }];
}

def Decompose : RF_FunctionPass<"rf-decompose"> {
  let summary = "Express surface ops by core ops";
  let description = [{
    What remains are elementwise ops, `rf.gather`, `rf.bucketize`, `rf.cumsum`,
    `rf.sort`, `rf.search_sorted`, and `rf.reduce` in the modes `sum`, `max`,
    `maxnum` and `min` on types that need no wider accumulator. A scatter becomes
    a reduction over the members of each bucket, so it needs no atomics and its
    order is fixed. Random numbers become elementwise ops on hashes of positions.
    Padding must be resolved first.
  }];
}

def FoldViews : RF_FunctionPass<"rf-fold-views"> {
  let summary = "Move splits, slices and merges into the weights of matmuls";
  let description = [{
    A matmul over a merged dim becomes one over the dims that were merged. Views
    of a matmul's result along static dims become views of its weights, if they
    are its only readers and together no larger than it. So queries, keys and
    values, or the halves of a gate, are results of their own in one kernel.
  }];
  let options = [
    Option<"intoWeights", "into-weights", "bool", "true", "Also move views of a matmul's result">
  ];
}

def HoistInvariants : RF_FunctionPass<"rf-hoist-invariants"> {
  let summary = "Move ops that do not change from one iteration to the next before their loop";
  let description = [{
    An op that could fail stays, since the loop may not run. Out of a branch,
    only ops on weights move, which then run at load.
  }];
}

def SkipFinished : RF_FunctionPass<"rf-skip-finished"> {
  let summary = "Compute a loop's body only for the sequences that take its results";
  let description = [{
    The ops that lead only to `rf.where(active, new, old)` or to
    `rf.where(ended, old, new)`, with a mask over the batch, get a further dim.
    Its length is 1 for active sequences and 0 for the others, which are thus
    padding. The pass leaves a body alone if it is small, or if the sequences
    share the indices of its gathers and so run as vectors.
  }];
}

def ChoosePrecision : RF_FunctionPass<"rf-choose-precision"> {
  let summary = "Give matmuls and attention the operand types of a precision";
  let description = [{
    The precision is the module's attribute `rf.precision`. With `"bf16"`, operands
    are cast right after they are computed, before any views, so that kernels
    store them in that type. With `"int8"`, weights become `i8` with a scale per
    output channel, and the other operand `ui8` with a scale and a zero per row.
    Elementwise ops scale the `i32` sums back. All other ops keep their types.
    [precision.md](precision.md) says which products stay wider.
  }];
}

def ArrangeProducts : RF_FunctionPass<"rf-arrange-products"> {
  let summary = "Choose the rows and columns of each matmul, and pack its weights";
  let description = [{
    The left operand gives the rows and the right one the columns, and `over`
    lists the summed dims from the outermost to the innermost. Weights become
    tiles of about 64 columns, each contiguous in the order in which a kernel
    reads it. Since the tiles depend on weights alone, they are made at load.
    Each call makes them for an input that is no matrix, such as a filter, and
    for one that a loop would transpose in each iteration.

    In the tiles of `bf16` and `i8` weights, each column has 2 or 4 neighbors along
    the summed dims next to each other, which make a word of 32 bits.

    A sum over frames, such as the gradient of a weight, takes windows as its
    rows. Otherwise its columns are the innermost dim of its result.
  }];
  let options = [Option<"packWeights", "pack-weights", "bool", "true", "Cut weights into tiles">];
}
#endif

#ifdef RF_KERNELS
def FormKernels : RF_FunctionPass<"rf-form-kernels"> {
  let summary = "Fuse core ops into kernels";
  let description = [{
    Reductions and results are stored, and so are values that would be costly to
    compute again for a second reader or along a broadcast. All else is computed
    where it is read. Stored values that run in parallel over the same dims
    share a kernel, so a softmax or a normalization reads its input from memory
    once. A matmul shares one with the elementwise ops that follow it, and with
    other matmuls of the same rows. One with fewer than five columns, or whose
    lengths make it no product of matrices, becomes a sum of products.

    The ops after an `rf.pause` compute again what follows from tensors that stay
    in memory anyway, such as an activation function's result or a dropout mask.
  }];
  let options = [
    Option<"costToShare", "cost-to-share", "unsigned", "8",
           "From how many instructions on a value with several readers is stored">,
    Option<"atLoad", "at-load", "bool", "true", "Compute at load what depends on weights alone">
  ];
}

def PlanMemory : RF_FunctionPass<"rf-plan-memory"> {
  let summary = "Assign intermediate tensors to workspace slots";
  let description = [{
    Tensors whose lifetimes do not overlap share a slot. A context keeps its
    slots between calls, so in steady state a call allocates only its results.
    A carried tensor has one slot, which it swaps with that of its next value.
  }];
  let options = [Option<"reuse", "reuse", "bool", "true", "Let tensors share slots">];
}
#endif

#ifdef RF_CONVERSION
def ConvertRFToLinalg : Pass<"convert-rf-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Lower planned kernels to scf, memref and linalg";
  let description = [{
    Each program becomes a host function without arguments, which gets its
    buffers from the runtime and calls one function per kernel. A kernel is an
    `scf.forall` over its tasks, with `linalg.generic` ops on views that end at
    each sequence's length. The attribute `rf.signature` describes the inputs
    and outputs to the runtime.
  }];
  let options = [
    Option<"forGPU", "for-gpu", "bool", "false", "Choose tasks for the thread blocks of a GPU">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}
#endif

#ifdef RF_CPU
def CPUTileProducts : Pass<"rf-cpu-tile-products", "::mlir::ModuleOp"> {
  let summary = "Turn matrix products and transposes into calls of register kernels";
  let description = [{
    A `linalg.matmul` on row-major views calls a function that holds a tile of
    six rows in registers. Its left side may also be column-major. A
    `memref.prefetch` before it names the next right side, which it fetches
    meanwhile: by its start, or as a whole view if that has another stride. A
    `linalg.transpose` calls one that shuffles square blocks. Each function is
    generated once per module.

    A `linalg.generic` with the attribute `dot` is a product of words that hold
    `bf16` or 8-bit numbers. Without an instruction for those, the words are taken
    apart, and a remark says so.
  }];
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "256", "Width of a register">,
    Option<"hasBF16", "has-bf16", "bool", "false", "Use AVX-512 BF16">,
    Option<"hasVNNI", "has-vnni", "bool", "false", "Use AVX-512 VNNI or AVX-VNNI">
  ];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}

def CPUVectorize : Pass<"rf-cpu-vectorize", "::mlir::func::FuncOp"> {
  let summary = "Turn linalg ops into vector loops";
  let description = [{
    The last loop of each op is vectorized: several vectors at a time, then one,
    then a masked rest. Reductions accumulate in registers, and tensors over
    16 MiB are written past the cache. An op with a body or a layout that the
    conversion from rf never makes becomes scalar loops.
  }];
  let options = [Option<"vectorBits", "vector-bits", "unsigned", "256", "Width of a register">];
  let dependentDialects = ["::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];
}

def CPUExpandMath : Pass<"rf-cpu-expand-math", "::mlir::ModuleOp"> {
  let summary = "Replace math functions by vector code";
  let description = [{
    In `f32`, `exp`, `log`, `log1p`, `expm1`, `tanh` and `erf` become
    polynomials that are right for infinities, NaN and denormals. The other
    functions call the C library, in its vector form where there is one.
  }];
  let options = [
    Option<"libmvecBits", "libmvec-bits", "unsigned", "0",
           "Width of the x86 libmvec functions to call: 128, 256, 512, or 0 for none">
  ];
  let dependentDialects = ["::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];
}

def CPULowerToLLVM : Pass<"rf-cpu-lower-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Hand parallel loops to the runtime and lower to the LLVM dialect";
  let description = [{
    The body of each `scf.forall` becomes a function over a range of tasks, which
    the runtime's `rf_parallel_for` calls with each thread's scratch memory.
  }];
  let options = [Option<"cpu", "cpu", "std::string", "\"native\"", "Processor to record">];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::cf::ControlFlowDialect"];
}
#endif

#ifdef RF_NVIDIA
def CUDAMapToThreads : Pass<"rf-cuda-map-to-threads", "::mlir::ModuleOp"> {
  let summary = "Turn parallel loops into GPU kernels and their launches";
  let description = [{
    Each outermost `scf.forall` becomes a `gpu.func` in which a thread block
    runs a task, and a call of the runtime's `rf_launch`. All threads follow the
    task's control flow and share the iterations of each linalg op, 16 bytes at
    a time. Reductions end in warp shuffles, and across warps in shared memory.

    A task with parallel loops of its own may get a team of blocks, which share
    those loops and meet at a barrier in global memory.
  }];
  let dependentDialects = [
    "::mlir::gpu::GPUDialect", "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect", "::mlir::vector::VectorDialect"
  ];
}

def CUDALowerToNVVM : Pass<"rf-cuda-lower-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Lower GPU kernels to NVVM, and the host to the LLVM dialect";
  let description = [{
    Math functions that no instruction computes become calls of libdevice.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::vector::VectorDialect"
  ];
}
#endif
