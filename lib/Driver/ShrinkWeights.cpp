#include "rf/Driver/ShrinkWeights.h"

#include "rf/Analysis/Narrowing.h"
#include "rf/Analysis/Views.h"
#include "rf/Driver/Pipelines.h"
#include "rf/Runtime/Frame.h"
#include "rf/Transforms/TensorBuilder.h"

#include <map>

namespace rf {
namespace {

/// How all readers of a tensor take it.
struct Reading {
  bool operator==(const Reading &) const = default;

  Precision precision = Precision::F32;
  /// For Int8: whether a scale is the same along each axis.
  SmallVector<bool> isSummed;
};

Reading findReading(Value tensor, const Narrowing &narrowing, unsigned depth = 0);

Reading summedOver(Value tensor, DimsRef over) {
  return {Precision::Int8, llvm::map_to_vector(dimsOf(tensor), [&](DimAttr dim) {
            return llvm::is_contained(over, dim);
          })};
}

/// A part of a channel has a scale of its own.
bool readsAllAlong(GatherOp op, size_t axis) {
  Dims along = toDims(op.getAlong());
  if (DimAttr merged = matchMerge(op))
    return staticVolume(merged) == staticVolume(along);
  if (op.getBounds() != GatherBounds::InBounds || staticVolume(along[axis]) == 0)
    return false;
  Value indices = op.getIndices()[axis];
  LinearIndex index(indices);
  int64_t size = staticVolume(along[axis]), span = 1;
  for (auto [dim, step] : index.steps)
    span += std::abs(step % size) * (staticVolume(dim) - 1);
  return index.others.empty() && span == size && staticVolume(dimsOf(indices)) == size &&
         llvm::count_if(op.getIndices(), [&](Value other) {
           return !intersect(withoutUnitDims(dimsOf(other)), dimsOf(indices)).empty();
         }) <= 1;
}

Reading findReading(OpOperand &use, const Narrowing &narrowing, unsigned depth) {
  constexpr unsigned kMostViews = 16;
  Operation *user = use.getOwner();
  if (auto matmul = dyn_cast<MatmulOp>(user)) {
    Narrowing::Choice choice = narrowing.choose(matmul);
    if (choice.precision != Precision::Int8)
      return {choice.precision, {}};
    return choice.weights == use.getOperandNumber()
               ? summedOver(use.get(), toDims(matmul.getOver()))
               : Reading();
  }
  if (!isa<TransposeOp, GatherOp>(user) || use.getOperandNumber() > 0 || depth == kMostViews)
    return {};
  Value view = user->getResult(0);
  Reading later = findReading(view, narrowing, depth + 1);
  if (later.precision != Precision::Int8)
    return later;
  Dims over;
  for (auto [dim, isSummed] : llvm::zip_equal(dimsOf(view), later.isSummed))
    if (isSummed)
      over.push_back(dim);
  auto gather = dyn_cast<GatherOp>(user);
  Dims along = gather ? toDims(gather.getAlong()) : Dims(), summed = subtract(over, along);
  for (auto [axis, dim] : llvm::enumerate(along)) {
    DimsRef moves = dimsOf(gather.getIndices()[axis]);
    if (intersect(moves, over).empty())
      continue;
    if (!isSubset(moves, over) || !readsAllAlong(gather, axis))
      return {};
    summed.push_back(dim);
  }
  return summedOver(use.get(), summed);
}

Reading findReading(Value tensor, const Narrowing &narrowing, unsigned depth) {
  auto readings = llvm::map_to_vector<1>(
      tensor.getUses(), [&](OpOperand &use) { return findReading(use, narrowing, depth); });
  return !readings.empty() && llvm::all_equal(readings) ? readings.front() : Reading();
}

/// By the names of the weights.
using Readings = std::map<std::string, Reading>;

LogicalResult addReadings(ModuleOp original, bool isForGPU, Readings &readings) {
  OwningOpRef<ModuleOp> module = original.clone();
  // The compiler makes its remarks when it comes to the programs.
  ScopedDiagnosticHandler silencer(module->getContext(), [](Diagnostic &diagnostic) {
    return success(diagnostic.getSeverity() != DiagnosticSeverity::Error);
  });
  PassManager passes(module->getContext());
  buildToProductsPipeline(passes, isForGPU);
  if (failed(passes.run(*module)))
    return failure();
  for (func::FuncOp program : llvm::make_filter_range(module->getOps<func::FuncOp>(), isProgram)) {
    Narrowing narrowing(program);
    for (BlockArgument weight : program.getArguments())
      if (program.getArgAttr(weight.getArgNumber(), kWeightAttr)) {
        Reading own = isConstantWeight(weight) && elementTypeOf(weight).isF32()
                          ? findReading(weight, narrowing)
                          : Reading();
        Reading &all =
            readings.try_emplace(getInputName(program, weight.getArgNumber()), own).first->second;
        all = all == own ? all : Reading();
      }
  }
  return success();
}

constexpr llvm::StringLiteral kIntegersSuffix = ":int8", kScaleSuffix = ":scale";

/// Has the program compute the weight from its shrunk form. That costs no time in a call, since
/// `--rf-choose-precision` arrives at the same numbers again.
void expandInProgram(func::FuncOp program, BlockArgument weight, const Reading &reading) {
  TensorBuilder b(program);
  b.setInsertionPointToStart(&program.front());
  b.setLoc(weight.getLoc());
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(weight.getUses()));
  bool isInt8 = reading.precision == Precision::Int8;
  weight.setType(TensorType::get(dimsOf(weight), isInt8 ? Type(b.getI8Type()) : b.getBF16Type()));
  program.setType(b.getFunctionType(program.front().getArgumentTypes(), program.getResultTypes()));
  Value expanded = b.cast(weight, b.getF32Type());
  if (isInt8) {
    std::string name = getInputName(program, weight.getArgNumber());
    auto attributes = [&](StringRef suffix) {
      return b.getDictionaryAttr(
          {{kNameAttr, b.getStringAttr(name + suffix)}, {kWeightAttr, b.getUnitAttr()}});
    };
    Dims channels;
    for (auto [dim, isSummed] : llvm::zip_equal(dimsOf(weight), reading.isSummed))
      if (!isSummed)
        channels.push_back(dim);
    program.setArgAttrs(weight.getArgNumber(), attributes(kIntegersSuffix));
    (void)program.insertArgument(program.getNumArguments(),
                                 TensorType::get(channels, b.getF32Type()),
                                 attributes(kScaleSuffix), weight.getLoc());
    expanded = b.mul(expanded, program.getArguments().back());
  }
  for (OpOperand *use : uses)
    use->set(expanded);
}

std::span<float> floatsOf(const runtime::Array &array) {
  return {static_cast<float *>(array.data), array.size()};
}

runtime::NamedArrays shrink(const std::string &name, const runtime::Array &weight,
                            const Reading &reading) {
  using runtime::Array;
  using enum runtime::DType;
  if (reading.precision == Precision::BF16) {
    Array rounded = Array::allocate(BFloat16, weight.shape);
    for (auto [i, value] : llvm::enumerate(floatsOf(weight)))
      rounded.set(i, value);
    return {{name, rounded}};
  }
  runtime::Shape channels;
  for (auto [size, isSummed] : llvm::zip_equal(weight.shape, reading.isSummed))
    if (!isSummed)
      channels.push_back(size);
  Array integers = Array::allocate(Int8, weight.shape), scales = Array::allocate(Float32, channels);
  auto forEach = [&](auto visit) {
    runtime::Shape position(weight.shape.size());
    for (auto [i, value] : llvm::enumerate(floatsOf(weight))) {
      int64_t channel = 0;
      for (auto [at, size, isSummed] : llvm::zip(position, weight.shape, reading.isSummed))
        channel = isSummed ? channel : (channel * size) + at;
      visit(i, value, static_cast<float *>(scales.data)[channel]);
      runtime::advance(position, weight.shape);
    }
  };
  std::ranges::fill(floatsOf(scales), std::numeric_limits<float>::min());
  forEach([](size_t, float value, float &scale) {
    scale = std::isnan(value) ? value : std::max(scale, std::abs(value) / kLargestInt8Weight);
  });
  forEach([&](size_t i, float value, float scale) {
    integers.set(i, std::isfinite(scale) ? std::nearbyint(value / scale) : 0);
  });
  return {{name + kIntegersSuffix.str(), integers}, {name + kScaleSuffix.str(), scales}};
}

} // namespace

LogicalResult shrinkWeights(ModuleOp module, runtime::NamedArrays &weights) {
  if (!narrowsOperands(precisionOf(module)))
    return success();
  if (llvm::any_of(findPrograms(module), hasKernels))
    return emitError(module.getLoc(), "cannot shrink weights once kernels are formed");
  // A file serves both targets, whose products may have other shapes.
  Readings readings;
  for (bool isForGPU : {false, true})
    if (failed(addReadings(module, isForGPU, readings)))
      return failure();
  std::map<std::string, runtime::NamedArrays> shrunk;
  for (func::FuncOp program : llvm::make_filter_range(module.getOps<func::FuncOp>(), isProgram)) {
    ProgramSignature signature(program);
    std::vector<runtime::Array> bound =
        bindWeights(runtime::Signature(signature.toJSON()), weights);
    for (auto [input, array] : llvm::zip(signature.getInputs(), bound)) {
      std::string name = getInputName(program, input.getArgNumber());
      auto reading = readings.find(name);
      if (!isConstantWeight(input) || reading->second.precision == Precision::F32)
        continue;
      if (!shrunk.contains(name))
        shrunk[name] = shrink(name, array, reading->second);
      expandInProgram(program, input, reading->second);
    }
  }
  std::erase_if(weights, [&](const runtime::NamedArray &old) { return shrunk.contains(old.name); });
  for (const auto &[name, arrays] : shrunk)
    weights.append_range(arrays);
  return success();
}

} // namespace rf
