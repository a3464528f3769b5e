#include "rf/IR/Signature.h"

#include "rf/IR/Blocks.h"
#include "rf/IR/DTypes.h"

namespace rf {

std::string getInputName(func::FuncOp function, unsigned index) {
  if (auto name = function.getArgAttrOfType<StringAttr>(index, kNameAttr))
    return name.str();
  return "arg" + std::to_string(index);
}

std::string getOutputName(func::FuncOp function, unsigned index) {
  if (auto name = function.getResultAttrOfType<StringAttr>(index, kNameAttr))
    return name.str();
  auto outputsBefore = [&](unsigned end) {
    return llvm::count_if(llvm::seq(end), [&](unsigned i) { return !isUpdate(function, i); });
  };
  if (outputsBefore(function.getNumResults()) == 1)
    return "output";
  return "output" + std::to_string(outputsBefore(index));
}

bool isUpdate(func::FuncOp function, unsigned index) {
  return function.getResultAttr(index, kWeightAttr) != nullptr;
}

bool isConstantWeight(BlockArgument argument) {
  auto function = dyn_cast_or_null<func::FuncOp>(argument.getOwner()->getParentOp());
  if (!function || !function.getArgAttr(argument.getArgNumber(), kWeightAttr))
    return false;
  std::string name = getInputName(function, argument.getArgNumber());
  return llvm::none_of(llvm::seq(function.getNumResults()), [&](unsigned i) {
    return isUpdate(function, i) && getOutputName(function, i) == name;
  });
}

bool isProgram(func::FuncOp function) {
  if (function.isExternal())
    return false;
  return llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<TensorType, DimType>) ||
         llvm::any_of(function.getResultTypes(), llvm::IsaPred<TensorType, DimType>);
}

SmallVector<FunctionOpInterface> findPrograms(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<FunctionOpInterface>(), [](Operation *function) {
    auto source = dyn_cast<func::FuncOp>(function);
    return function->hasAttr(kSignatureAttr) || (source && isProgram(source));
  });
}

FailureOr<FunctionOpInterface> findEntry(ModuleOp module, StringRef name) {
  SmallVector<FunctionOpInterface> programs = findPrograms(module);
  SmallVector<StringRef> names;
  for (FunctionOpInterface function : programs) {
    if (function.getName() == (name.empty() ? "main" : name))
      return function;
    names.push_back(function.getName());
  }
  if (name.empty() && programs.size() == 1)
    return programs.front();
  if (programs.empty())
    return emitError(module.getLoc(), "the file holds no rf program");
  return emitError(module.getLoc()) << "no program is called '" << (name.empty() ? "main" : name)
                                    << "'; choose one with --entry: " << llvm::join(names, ", ");
}

InputOrigins::InputOrigins(func::FuncOp function) : function(function) {
  for (BlockArgument argument : llvm::make_filter_range(function.getArguments(), isTensor))
    origins[argument] = {argument.getArgNumber()};
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    SmallVector<unsigned, kMostNames> inputs;
    for (Value operand : op->getOperands())
      for (unsigned input : origins.lookup(operand))
        if (inputs.size() < kMostNames && !llvm::is_contained(inputs, input))
          inputs.push_back(input);
    for (Value result : op->getResults())
      origins[result] = inputs;
    if (auto loop = dyn_cast<WhileOp>(op))
      for (auto [argument, initial] :
           llvm::zip_equal(loop.getBody()->getArguments(), loop.getInitial()))
        origins[argument] = origins.lookup(initial);
  });
}

std::string InputOrigins::describe(Value value) const {
  std::string text;
  for (unsigned input : origins.lookup(value))
    text += (text.empty() ? " from input '" : " or '") + getInputName(function, input) + "'";
  return text;
}

ProgramSignature::ProgramSignature(func::FuncOp function) : function(function) {
  SmallVector<Value> dimValues = dimValuesOf(function);
  for (Value value : dimValues)
    binders.try_emplace(tagOf(value), value);

  auto addValue = [&](Value value) {
    if (!isTensor(value))
      return addDim(tagOf(value));
    for (DimAttr dim : dimsOf(value))
      addDim(dim);
  };
  for (BlockArgument argument : function.getArguments()) {
    addValue(argument);
    if (isTensor(argument))
      inputs.push_back(argument);
  }
  for (Value value : dimValues)
    if (findCarrier(value) || isa_and_nonnull<BindDimOp, WhileOp>(value.getDefiningOp()))
      addValue(value);
  for (WhileOp loop : opsOf<WhileOp>(function))
    for (Value value : llvm::concat<Value>(loop.getInitial(), loop.getNext()))
      if (!isTensor(value))
        addValue(value);
  llvm::for_each(function.front().getTerminator()->getOperands(), addValue);
  assertions = opsOf<AssertOp>(function);
}

void ProgramSignature::addDim(DimAttr dim) {
  if (dims.contains(dim))
    return;
  for (DimAttr parent : dim.getPer())
    addDim(parent);
  dimIndices[dim] = dims.size();
  dims.insert(dim);
}

bool handsOverResults(PauseOp pause) {
  ValueRange results = pause->getBlock()->getTerminator()->getOperands();
  return llvm::equal(pause.getValues(), results.take_front(pause.getNumOperands()));
}

/// Null for a program that does not pause with its first results.
static llvm::json::Value describePause(func::FuncOp function) {
  Block &body = function.front();
  for (PauseOp pause : body.getOps<PauseOp>()) {
    if (!handsOverResults(pause))
      break;
    auto readsLater = [&](Operation *user) {
      return user != body.getTerminator() &&
             pause->isBeforeInBlock(body.findAncestorOpInBlock(*user));
    };
    llvm::json::Array reread;
    for (auto [i, value] : llvm::enumerate(pause.getValues()))
      if (llvm::any_of(value.getUsers(), readsLater))
        reread.push_back(i);
    return llvm::json::Object{{"outputs", pause.getNumOperands()},
                              {"answered", llvm::json::Array(pause.getAnswered())},
                              {"reread", std::move(reread)}};
  }
  return nullptr;
}

std::string toValidText(StringRef bytes) {
  return llvm::json::isUTF8(bytes) ? bytes.str() : llvm::json::fixUTF8(bytes);
}

std::string ProgramSignature::toJSON(llvm::json::Object root) {
  using llvm::json::Array;
  using llvm::json::Object;
  auto *text = toValidText;
  auto indices = [&](DimsRef list) {
    return Array(llvm::map_range(list, [&](DimAttr dim) { return indexOf(dim); }));
  };
  auto tensor = [&](const std::string &name, Value value) {
    return Object{{"name", text(name)},
                  {"dtype", dtypeName(elementTypeOf(value))},
                  {"dims", indices(dimsOf(value))}};
  };

  Array dimList, inputList, outputList, messages, warnings;
  for (DimAttr dim : dims) {
    Object entry{{"name", text(dim.getName())}, {"per", indices(dim.getPer())}};
    Value binder = binders.lookup(dim);
    if (std::optional<int64_t> size = dim.getSize()) {
      entry["size"] = *size;
    } else if (auto argument = dyn_cast_or_null<BlockArgument>(binder);
               argument && !findCarrier(argument)) {
      entry["key"] = text(getInputName(function, argument.getArgNumber()));
    } else if (binder) {
      entry["where"] = text(describeLocation(binder.getLoc()));
    }
    dimList.push_back(std::move(entry));
  }
  for (BlockArgument input : inputs) {
    Object entry = tensor(getInputName(function, input.getArgNumber()), input);
    entry["weight"] = function.getArgAttr(input.getArgNumber(), kWeightAttr) != nullptr;
    if (function.getArgAttr(input.getArgNumber(), kComplexAttr))
      entry["complex"] = true;
    inputList.push_back(std::move(entry));
  }
  for (auto [i, value] : llvm::enumerate(function.front().getTerminator()->getOperands())) {
    Object entry = tensor(getOutputName(function, i), value);
    if (isUpdate(function, i))
      entry["weight"] = true;
    if (function.getResultAttr(i, kComplexAttr))
      entry["complex"] = true;
    outputList.push_back(std::move(entry));
  }
  for (AssertOp assertion : assertions) {
    Array parts;
    for (StringRef part : assertion.getMessage().getAsValueRange<StringAttr>())
      parts.push_back(
          text((parts.empty() ? describeLocation(assertion.getLoc()) : "") + part.str()));
    if (assertion.getWarn())
      warnings.push_back(messages.size());
    messages.push_back(std::move(parts));
  }

  root["dims"] = std::move(dimList);
  root["inputs"] = std::move(inputList);
  root["outputs"] = std::move(outputList);
  root["warnings"] = std::move(warnings);
  root["messages"] = std::move(messages);
  if (llvm::json::Value pause = describePause(function); pause != nullptr)
    root["pause"] = std::move(pause);
  std::string json;
  llvm::raw_string_ostream(json) << llvm::json::Value(std::move(root));
  return json;
}

} // namespace rf
