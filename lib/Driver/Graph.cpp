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
#include <map>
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

class GraphWriter {
public:
  explicit GraphWriter(func::FuncOp function) : function(function) {}

  std::string write() {
    for (auto [index, value] : llvm::enumerate(function.front().getTerminator()->getOperands()))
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
    writeBlock(function.front());
    std::set<std::pair<size_t, size_t>> drawn;
    for (auto [from, to, isCarried] : edges) {
      std::pair ends(nodes[from].drawnAs.value_or(from), nodes[to].drawnAs.value_or(to));
      if ((isCarried || ends.first != ends.second) && drawn.insert(ends).second)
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
    /// The start of its module's path up to a number, as in `encoder.layers.3`, if there is one.
    std::string layer{};
    /// The node of the repeated layers that it is part of.
    std::optional<size_t> drawnAs{};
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
    static const llvm::Regex numbered(R"(^(([^.]*[^.0-9][^.]*\.)*[0-9]+)(\.|$))");
    if (SmallVector<StringRef> groups; numbered.match(summary.module, &groups)) {
      node.layer = groups[1];
      node.lines[1] = summary.module.substr(groups[0].size());
    }
    return node;
  }

  /// Draws an edge from what stores `value` to the node `reader`. Weights have no node.
  void connect(Value value, size_t reader, bool isCarried = false) {
    if (!isTensor(value) || !followed.insert({value, reader}).second)
      return;
    Operation *op = value.getDefiningOp();
    auto argument = dyn_cast<BlockArgument>(value);
    if (auto loop = dyn_cast_or_null<WhileOp>(op))
      return connect(loop.getNext()[cast<OpResult>(value).getResultNumber()], reader, isCarried);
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

  void writeBlock(Block &block) {
    llvm::MapVector<std::string, SmallVector<size_t>, std::map<std::string, unsigned>> layers;
    for (Operation &op : block)
      if (auto loop = dyn_cast<WhileOp>(op)) {
        std::string place = llvm::sys::path::filename(describeLocation(loop.getLoc())).str();
        writeCluster(place + "loop", [&] { writeBlock(*loop.getBody()); });
      } else if (auto known = numbers.find(&op); known == numbers.end()) {
        continue;
      } else if (const Node &node = nodes[known->second]; node.layer.empty()) {
        writeNode(known->second);
      } else {
        layers[node.layer].push_back(known->second);
      }

    auto looksAlike = [&](const auto &a, const auto &b) {
      auto linesOf = [&](size_t number) { return nodes[number].lines; };
      return StringRef(a.first).rtrim("0123456789") == StringRef(b.first).rtrim("0123456789") &&
             std::ranges::is_permutation(a.second, b.second, {}, linesOf, linesOf);
    };
    for (ArrayRef rest = layers.getArrayRef(); !rest.empty();) {
      const auto &model = rest.consume_front();
      writeCluster(model.first, [&] {
        for (size_t number : model.second)
          writeNode(number);
      });
      ArrayRef repeats = rest.take_while(std::bind_front(looksAlike, model));
      if (!repeats.empty())
        writeRepeats(repeats, model.first);
      rest = rest.drop_front(repeats.size());
    }
  }

  void writeRepeats(ArrayRef<std::pair<std::string, SmallVector<size_t>>> layers,
                    const std::string &model) {
    std::string names = layers.front().first;
    if (layers.size() > 1)
      names += " to " + layers.back().first;
    size_t number =
        addNode({{names, std::format("{} more like {}", layers.size(), model)}, kRepeat});
    for (const auto &[name, members] : layers)
      for (size_t member : members)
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
