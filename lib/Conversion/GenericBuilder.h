//===- GenericBuilder.h - Builds one linalg.generic from rf values --------===//
#pragma once

#include "Storage.h"

namespace rf {

/// Evaluates inlined ops in the body of a loop nest over `box`. A stored tensor becomes an operand
/// if it is read at the loops' position, and a `memref.load` if it is read through a gather.
class GenericBuilder {
public:
  /// `loops` are the dims of `box` that are not points, outermost first.
  GenericBuilder(CodeBuilder &outer, const Storage &storage, const Box &box, DimsRef loops);

  /// Makes the op evaluate nothing where one of `ragged` is past its length. There it stores 0 and
  /// accumulates nothing.
  void skipPadding(DimsRef ragged);

  /// An element in the form that Scalars.h describes.
  Value evaluate(Value tensor) { return evaluate(tensor, *top); }
  Value read(const Buffer &buffer) { return read(buffer, *top); }

  Value evaluateIndex(Value indices) { return evaluateIndex(indices, *top); }
  Value positionOf(DimAttr dim) { return positionOf(dim, *top); }
  /// Builds in the body, after all that has been evaluated.
  CodeBuilder &builder() { return b; }

  /// Asks for the element that lies `distance` after the current one to be cached.
  void prefetch(const Buffer &buffer, Value distance);

  /// An element of a reduction over the members of buckets, in a loop of its own.
  Value reduceSerially(ReduceOp op);

  /// Makes an element that of `tensor` for later calls, and stores it if the tensor has memory.
  void write(Value tensor, Value value);
  void store(const Buffer &buffer, Value value);
  void accumulate(const Buffer &buffer, ReduceMode mode, Value value);

  /// Creates the op at the insertion point of the outer builder.
  void finish();

private:
  /// The values at one position. The source of a gather is evaluated in a scope of its own.
  struct Scope {
    Scope(Scope *parent, Block *block) : parent(parent), block(block) {}

    Scope *parent;
    Block *block;
    /// The dims whose positions are not those of the parent.
    llvm::SmallDenseMap<DimAttr, Value> moved;
    DenseMap<Value, Value> values;
  };

  struct Output {
    Buffer buffer;
    std::optional<ReduceMode> mode;
    Value value;
  };

  Value evaluate(Value tensor, Scope &scope);
  Value compute(Operation *op, Scope &scope);
  Value read(const Buffer &buffer, Scope &scope);
  Value positionOf(DimAttr dim, Scope &scope);
  Value evaluateIndex(Value indices, Scope &scope);
  Value gather(GatherOp op, Scope &scope);
  Value gatherChecked(GatherOp op, DimsRef unchecked, Scope &scope);
  /// Runs `block` where `condition` holds, and gives `values` there and `defaults` elsewhere.
  ValueRange guard(Value condition, std::unique_ptr<Block> block, Block *parent, ValueRange values,
                   ArrayRef<TypedAttr> defaults);
  Value addOperand(SmallVector<Value> &operands, const Buffer &buffer, DimsRef axes);

  CodeBuilder &outer;
  const Storage &storage;
  const Box &box;
  Dims loops;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  CodeBuilder b;
  Scope root;
  /// What runs if `isValid` holds, after skipPadding.
  std::unique_ptr<Block> validBlock = std::make_unique<Block>();
  Scope valid{&root, validBlock.get()};
  Value isValid;
  Scope *top = &root;
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  SmallVector<Output> outputs;
};

} // namespace rf
