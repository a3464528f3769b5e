#include "Storage.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "rf/Analysis/Views.h"

namespace rf {

Type storageType(Type element) {
  if (isa<FloatType>(element) && !element.isBF16())
    return element;
  return IntegerType::get(element.getContext(), std::max(8U, element.getIntOrFloatBitWidth()));
}

Value toIndex(CodeBuilder &b, Value integer, Type element) {
  if (element.isUnsignedInteger())
    return b.createOrFold<arith::IndexCastUIOp>(b.getIndexType(), integer);
  return b.createOrFold<arith::IndexCastOp>(b.getIndexType(), integer);
}

Dims raggedIn(DimsRef space) { return maskedDims(space, space); }

Buffer Buffer::dense(CodeBuilder &b, Value memory, Type element, DimsRef dims, ValueRange widths) {
  Buffer buffer{memory, element, b.index(0), Dims(dims), SmallVector<Value>(dims.size()), nullptr};
  for (size_t axis = dims.size(); axis-- > 0;)
    buffer.strides[axis] =
        axis + 1 == dims.size() ? b.index(1) : b.mul(buffer.strides[axis + 1], widths[axis + 1]);
  return buffer;
}

Value Buffer::strideAlong(DimAttr dim) const {
  const auto *axis = llvm::find(dims, dim);
  return axis == dims.end() ? Value() : strides[axis - dims.begin()];
}

Value Buffer::address(CodeBuilder &b, PositionOf position) const {
  Value sum = offset;
  if (rowStarts)
    sum =
        b.add(sum, b.mul(toIndex(b, rowStarts->load(b, position), rowStarts->element), strides[0]));
  for (auto [dim, stride] : llvm::zip_equal(dims, strides))
    sum = b.add(sum, b.mul(position(dim), stride));
  return sum;
}

Value Buffer::load(CodeBuilder &b, PositionOf position) const {
  return memref::LoadOp::create(b, memory, address(b, position));
}

void Buffer::store(CodeBuilder &b, Value stored, PositionOf position) const {
  memref::StoreOp::create(b, stored, memory, address(b, position));
}

Value Buffer::view(CodeBuilder &b, const Box &box, DimsRef axes) const {
  SmallVector<OpFoldResult> sizes, steps;
  for (DimAttr dim : axes) {
    Value stride = strideAlong(dim);
    sizes.push_back(getAsOpFoldResult(box.at(dim).size));
    steps.push_back(getAsOpFoldResult(stride ? stride : b.index(0)));
  }
  return memref::ReinterpretCastOp::create(b, memory, OpFoldResult(address(b, cornerOf(box))),
                                           sizes, steps);
}

void Buffer::fill(CodeBuilder &b, const Box &box, Value stored) const {
  Dims axes = llvm::filter_to_vector<6>(dims, [&](DimAttr dim) { return !box.at(dim).isPoint(); });
  linalg::FillOp::create(b, stored, view(b, box, axes));
}

Value Storage::extent(CodeBuilder &b, DimAttr dim) const {
  std::optional<int64_t> size = dim.getSize();
  return size ? b.index(*size) : dims.at(dim).extent;
}

SmallVector<Value> Storage::extents(CodeBuilder &b, DimsRef list) const {
  return llvm::map_to_vector(list, [&](DimAttr dim) { return extent(b, dim); });
}

Value Storage::bound(CodeBuilder &b, DimAttr dim, DimsRef space, PositionOf position) const {
  if (!isBoundedByLengths(dim, space))
    return extent(b, dim);
  const Buffer &lengths = dims.at(dim).lengths;
  return toIndex(b, lengths.load(b, position), lengths.element);
}

std::optional<Buffer> Storage::find(Value tensor) const {
  Renamed source(tensor);
  auto stored = tensors.find(source.tensor);
  if (stored == tensors.end())
    return std::nullopt;
  Buffer buffer = stored->second;
  buffer.dims.assign(source.dims.end() - buffer.dims.size(), source.dims.end());
  return buffer;
}

Box Storage::wholeBox(CodeBuilder &b, DimsRef list) const {
  Box box;
  for (DimAttr dim : list)
    box[dim] = {b.index(0), extent(b, dim)};
  return box;
}

void Storage::splitAtLengths(CodeBuilder &b, Box box, DimsRef checked, BoxVisitor onValid,
                             BoxVisitor onPadding) const {
  if (checked.empty())
    return onValid(box);
  DimAttr dim = parentsFirst(checked).front();
  for (DimAttr parent : dim.getPer())
    if (Span span = box.at(parent); !span.isPoint())
      return b.loop(span.begin, b.add(span.begin, span.size), [&](Value position) {
        box[parent] = {position, {}};
        splitAtLengths(b, box, checked, onValid, onPadding);
      });

  Span span = box.at(dim);
  Value length = bound(b, dim, dim.getPer(), cornerOf(box));
  auto goOn = [&] { splitAtLengths(b, box, subtract(checked, dim), onValid, onPadding); };
  auto pad = [&] { onPadding(box); };
  if (span.isPoint())
    return b.branch(b.isBelow(span.begin, length), goOn,
                    onPadding ? function_ref<void()>(pad) : nullptr);
  Value valid = b.min(b.max(b.sub(length, span.begin), b.index(0)), span.size);
  box[dim] = {span.begin, valid};
  b.branch(b.isBelow(b.index(0), valid), goOn);
  box[dim] = {b.add(span.begin, valid), b.sub(span.size, valid)};
  if (onPadding)
    pad();
}

} // namespace rf
