#include "Verify.h"

namespace rf {

ParseResult GradientOp::parse(OpAsmParser &parser, OperationState &result) {
  SmallVector<OpAsmParser::UnresolvedOperand> outputs, seeds, sources;
  SmallVector<Type> outputTypes;
  SMLoc start = parser.getCurrentLocation();
  if (parser.parseOperandList(outputs) ||
      (succeeded(parser.parseOptionalKeyword("seeds")) && parser.parseOperandList(seeds)) ||
      parser.parseKeyword("wrt") || parser.parseOperandList(sources) ||
      parser.parseOptionalAttrDict(result.attributes) || parser.parseColonTypeList(outputTypes) ||
      parser.parseArrow() || parser.parseTypeList(result.types))
    return failure();
  auto count = [](const auto &list) { return static_cast<int32_t>(list.size()); };
  result.getOrAddProperties<Properties>().operandSegmentSizes = {count(outputs), count(seeds),
                                                                 count(sources)};
  return failure(
      parser.resolveOperands(outputs, outputTypes, start, result.operands) ||
      (!seeds.empty() && parser.resolveOperands(seeds, outputTypes, start, result.operands)) ||
      parser.resolveOperands(sources, result.types, start, result.operands));
}

void GradientOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getOutputs();
  if (!getSeeds().empty())
    printer << " seeds " << getSeeds();
  printer << " wrt " << getSources();
  printer.printOptionalAttrDict((*this)->getAttrs(), {getOperandSegmentSizesAttrName()});
  printer << " : " << getOutputs().getTypes() << " -> " << getResultTypes();
}

LogicalResult GradientOp::verify() {
  if (getOutputs().empty() || getSources().empty())
    return emitOpError("needs an output and a source");
  for (Value operand : getOperands())
    if (failed(verifyFloats(*this, operand)))
      return failure();
  if (!getSeeds().empty() && !llvm::equal(getSeeds().getTypes(), getOutputs().getTypes()))
    return emitOpError("needs one seed for each output, with its type");
  if (!llvm::equal(getResultTypes(), getSources().getTypes()))
    return emitOpError("should give the types of its sources");
  for (auto [i, source] : llvm::enumerate(getSources()))
    if (!source.getDefiningOp<WatchOp>() &&
        !(isa<BlockArgument>(source) && isa<func::FuncOp>(source.getParentBlock()->getParentOp())))
      return emitOpError() << "needs an rf.watch on source " << i
                           << ", which is no argument of the function";
  return success();
}

LogicalResult WatchOp::verify() { return verifyFloats(*this, getSource()); }

LogicalResult StopGradientOp::verify() { return verifyFloats(*this, getSource()); }

LogicalResult ScaledGradientOp::verify() {
  if (getOver() && !getShift())
    return emitOpError("has 'over' without a shift");
  return success(succeeded(verifyFloats(*this, getSource())) &&
                 succeeded(verifyBroadcastsTo(*this, "scale", getScale(), getResult())) &&
                 succeeded(verifyBroadcastsTo(*this, "shift", getShift(), getResult())) &&
                 (!getOver() || succeeded(verifyAxesOf(*this, "sum over", toDims(getOverAttr()),
                                                       dimsOf(getSource())))));
}

LogicalResult PauseOp::verify() {
  if (!isa<func::FuncOp>((*this)->getParentOp()))
    return emitOpError("cannot be in a loop or a branch");
  if (*(*this)->getBlock()->getOps<PauseOp>().begin() != *this)
    return emitOpError("is the second of its function");
  if (getValues().empty())
    return emitOpError("needs a tensor to hand over");
  if (failed(verifyCount(*this, "answered", getAnswered().size(), getNumResults())))
    return failure();
  for (auto [index, answer] : llvm::zip_equal(getAnswered(), getAnswers())) {
    if (index < 0 || index >= getNumOperands())
      return emitOpError() << "has no operand " << index << " to answer";
    if (getOperand(index).getType() != answer.getType())
      return emitOpError() << "should answer operand " << index << " with its type";
    if (failed(verifyFloats(*this, answer)))
      return failure();
  }
  return success();
}

} // namespace rf
