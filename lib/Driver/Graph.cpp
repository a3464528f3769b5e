#include "Graph.h"

#include "Escape.h"
#include "NativeModule.h"
#include "rf/Analysis/Views.h"
#include "rf/Driver/Pipelines.h"
#include "rf/IR/Blocks.h"
#include "rf/IR/DTypes.h"
#include "rf/IR/Signature.h"
#include "rf/Kernels/Summary.h"
#include "rf/Runtime/ABI.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

#include <format>
#include <set>

namespace rf {
namespace {

/// An attribute's value that Graphviz shows as it is, line by line.
std::string toLabel(ArrayRef<std::string> lines) {
  constexpr size_t kLongestLine = 160;
  std::string label;
  for (StringRef line : lines) {
    label += label.empty() || line.empty() ? "" : "\\n";
    for (char c : escapeText(line.take_front(kLongestLine)))
      label += c == '&' ? "&amp;" : std::string(c == '"' || c == '\\' ? "\\" : "") + c;
    label += line.size() > kLongestLine ? "..." : "";
  }
  return '"' + label + '"';
}

/// As in `[batch, time*, feature 512]`, where the star marks a ragged dim.
std::string describeTensor(Value tensor) {
  constexpr size_t kLongestName = 32;
  auto names = llvm::map_range(dimsOf(tensor), [](DimAttr dim) {
    std::string name = dim.getName().str();
    if (name.size() > kLongestName)
      name = "..." + name.substr(name.size() - kLongestName);
    return dim.isStatic() ? std::format("{} {}", name, *dim.getSize())
                          : name + (dim.isRagged() ? "*" : "");
  });
  return std::format("{}[{}]", dtypeName(elementTypeOf(tensor)).str(), llvm::join(names, ", "));
}

/// Initial values, such as zeros and empty caches, would crowd the picture.
bool isWorthDrawing(Operation *kernel, Value result) {
  return isLaunched(kernel) && staticVolume(dimsOf(result)) > 0 &&
         llvm::any_of(readBy(kernel), isTensor);
}

/// The path of a kernel's or a loop's module up to its first number, as in `encoder.layers.3`, or
/// nothing.
std::string layerOf(Operation *op) {
  static const llvm::Regex numbered(R"(^(([^.]*[^.0-9][^.]*\.)*[0-9]+)(\.|$))");
  std::string module = KernelSummary(op).module;
  SmallVector<StringRef> groups;
  return numbered.match(module, &groups) ? groups[1].str() : "";
}

class GraphWriter {
public:
  explicit GraphWriter(func::FuncOp function) : function(function) {}

  std::string write() {
    for (auto [index, value] : llvm::enumerate(function.front().getTerminator()->getOperands()))
      if (!isUpdate(function, index))
        connect(value, addNode({{getOutputName(function, index), describeTensor(value)}, kPort}));
    // Only what leads to an output is drawn, so no kernels that compute lengths or checks.
    for (size_t number = 0; number < nodes.size(); ++number)
      if (Operation *kernel = nodes[number].kernel)
        for (Value value : readBy(kernel))
          connect(value, number);

    text = "digraph {\n  ranksep=0.25; fontname=Helvetica; labeljust=l\n"
           "  node [shape=box, style=\"filled,rounded\", fontname=Helvetica, fontsize=11]\n";
    for (auto [number, node] : llvm::enumerate(nodes))
      if (!node.kernel)
        writeNode(number);
    writeBlock(function.front(), "");
    std::set<std::pair<size_t, size_t>> drawn;
    for (auto [from, to, isCarried] : edges) {
      std::pair ends(nodes[from].drawnAs.value_or(from), nodes[to].drawnAs.value_or(to));
      if ((from == to ? !nodes[from].drawnAs : ends.first != ends.second) &&
          drawn.insert(ends).second)
        text += std::format("  n{} -> n{}{}\n", ends.first, ends.second,
                            isCarried ? " [style=dashed, constraint=false]" : "");
    }
    return text + "}\n";
  }

private:
  static constexpr const char *kPort = "#fff2cc", *kProduct = "#cfe2f3", *kOther = "#eeeeee",
                              *kRepeat = "#d9ead3";

  struct Node {
    std::vector<std::string> lines;
    const char *color;
    Operation *kernel = nullptr;
    /// The node of the repeated layers that it is part of.
    std::optional<size_t> drawnAs = std::nullopt;
  };

  size_t addNode(Node node) {
    nodes.push_back(std::move(node));
    return nodes.size() - 1;
  }

  static Node describeKernel(Operation *kernel) {
    KernelSummary summary(kernel);
    Node node{{summary.ops, summary.module, llvm::sys::path::filename(summary.location).str()},
              countFlops(kernel).empty() ? kOther : kProduct,
              kernel};
    for (Value result : llvm::make_filter_range(kernel->getResults(), isTensor))
      if (std::string type = describeTensor(result); !llvm::is_contained(node.lines, type))
        node.lines.push_back(type);
    node.lines[1] = StringRef(summary.module).substr(layerOf(kernel).size()).ltrim('.').str();
    return node;
  }

  /// Draws an edge from what stores `value` to the node `reader`. Weights have no node.
  void connect(Value value, size_t reader, bool isCarried = false) {
    if (!isTensor(value) || !followed.insert({value, reader}).second)
      return;
    Operation *op = value.getDefiningOp();
    auto argument = dyn_cast<BlockArgument>(value);
    if (auto loop = dyn_cast_or_null<WhileOp>(op)) {
      // The second loop of a branch starts with the result of the first, and does not read it.
      unsigned index = cast<OpResult>(value).getResultNumber();
      if (loop.getBody()->getArgument(index).use_empty())
        connect(loop.getInitial()[index], reader, isCarried);
      return connect(loop.getNext()[index], reader, isCarried);
    }
    if (WhileOp loop = findCarrier(value)) {
      connect(loop.getInitial()[argument.getArgNumber()], reader, isCarried);
      return connect(loop.getNext()[argument.getArgNumber()], reader, /*isCarried=*/true);
    }
    if (op ? !isWorthDrawing(op, value)
           : function.getArgAttr(argument.getArgNumber(), kWeightAttr) != nullptr)
      return;
    auto [known, isNew] = numbers.try_emplace(op ? op : value.getAsOpaquePointer(), nodes.size());
    if (isNew)
      addNode(op ? describeKernel(op)
                 : Node{{getInputName(function, argument.getArgNumber()), describeTensor(value)},
                        kPort});
    edges.emplace_back(known->second, reader, isCarried);
  }

  void writeNode(size_t number) {
    text += std::format("  n{} [label={}, fillcolor=\"{}\"]\n", number,
                        toLabel(nodes[number].lines), nodes[number].color);
  }

  void writeCluster(const std::string &title, function_ref<void()> writeContent) {
    text += std::format("  subgraph cluster{} {{\n  label={}\n", clusters++, toLabel(title));
    writeContent();
    text += "  }\n";
  }

  /// Kernels and loops of one numbered module, with the nodes of all their kernels.
  struct Layer {
    std::string name;
    SmallVector<Operation *> ops;
    SmallVector<size_t> members;
  };

  void writeOp(Operation *op, const std::string &layer) {
    auto loop = dyn_cast<WhileOp>(op);
    if (!loop)
      return writeNode(numbers.at(op));
    std::string place = llvm::sys::path::filename(describeLocation(loop.getLoc())).str();
    writeCluster(place + "loop or branch", [&] { writeBlock(*loop.getBody(), layer); });
  }

  bool looksAlike(const Layer &a, const Layer &b) const {
    auto linesOf = [&](size_t number) -> auto & { return nodes[number].lines; };
    return StringRef(a.name).rtrim("0123456789") == StringRef(b.name).rtrim("0123456789") &&
           std::ranges::is_permutation(a.members, b.members, {}, linesOf, linesOf);
  }

  /// `outer` is the layer whose frame is around the block.
  void writeBlock(Block &block, const std::string &outer) {
    std::vector<Layer> layers;
    for (Operation &op : block) {
      SmallVector<size_t> members;
      op.walk([&](Operation *inner) {
        if (auto known = numbers.find(inner); known != numbers.end())
          members.push_back(known->second);
      });
      if (members.empty())
        continue;
      std::string name = layerOf(&op);
      if (name.empty() || name == outer) {
        writeOp(&op, outer);
        continue;
      }
      auto known = std::ranges::find(layers, name, &Layer::name);
      Layer &layer = known == layers.end() ? layers.emplace_back(name) : *known;
      layer.ops.push_back(&op);
      layer.members.append(members);
    }

    for (ArrayRef rest = layers; !rest.empty();) {
      const Layer &model = rest.consume_front();
      writeCluster(model.name, [&] {
        for (Operation *op : model.ops)
          writeOp(op, model.name);
      });
      ArrayRef repeats =
          rest.take_while([&](const Layer &next) { return looksAlike(model, next); });
      if (!repeats.empty())
        writeRepeats(repeats, model.name);
      rest = rest.drop_front(repeats.size());
    }
  }

  void writeRepeats(ArrayRef<Layer> layers, const std::string &model) {
    std::string names = layers.front().name;
    if (layers.size() > 1)
      names += " to " + layers.back().name;
    size_t number =
        addNode({{names, std::format("{} more like {}", layers.size(), model)}, kRepeat});
    for (const Layer &layer : layers)
      for (size_t member : layer.members)
        nodes[member].drawnAs = number;
    writeNode(number);
  }

  func::FuncOp function;
  std::vector<Node> nodes;
  /// By the kernel or the argument.
  DenseMap<const void *, size_t> numbers;
  std::vector<std::tuple<size_t, size_t, bool>> edges;
  DenseSet<std::pair<Value, size_t>> followed;
  std::string text;
  size_t clusters = 0;
};
} // namespace

FailureOr<std::string> drawGraph(ModuleOp module, const CompileOptions &options,
                                 Progress &progress) {
  if (failed(isolateEntry(module, options.entries.empty() ? StringRef() : options.entries[0])))
    return failure();
  auto function = module.lookupSymbol<func::FuncOp>(runtime::kEntrySymbol);
  if (!function || !isProgram(function))
    return emitError(module.getLoc(), "--emit=dot needs a program that is still in the rf dialect");
  PassManager passes(module.getContext());
  progress.follow(passes);
  if (function.getOps<KernelOp>().empty())
    buildToKernelsPipeline(passes, options.target != Target::CPU);
  if (failed(passes.run(module)))
    return failure();
  return GraphWriter(function).write();
}

} // namespace rf
