#include "KernelList.h"

namespace rf {

KernelList::KernelList(func::FuncOp program, const ProgramSignature &signature)
    : signature(signature) {
  program.walk([&](BucketizeOp op) {
    sourcesOfMembers[tagOf(op.getMembers())] = Dims(dimsOf(op.getIndices()));
  });
}

size_t KernelList::add(Operation *kernel) {
  KernelSummary summary(kernel);
  entries.push_back(llvm::json::Object{{"ops", summary.ops},
                                       {"module", toValidText(summary.module)},
                                       {"location", toValidText(summary.location)},
                                       {"flops", describe(countFlops(kernel))},
                                       {"bytes", describe(countBytes(kernel))}});
  return entries.size() - 1;
}

llvm::json::Array KernelList::describe(ArrayRef<WorkTerm> terms) const {
  llvm::json::Array list;
  for (const WorkTerm &term : terms) {
    llvm::json::Array amounts;
    amounts.push_back(describe(term.factor, term.dims));
    if (term.limit)
      amounts.push_back(describe(term.factor, *term.limit));
    list.push_back(std::move(amounts));
  }
  return list;
}

llvm::json::Array KernelList::describe(int64_t factor, Dims space) const {
  auto findMembers = [&] {
    return llvm::find_if(space, [&](DimAttr dim) { return sourcesOfMembers.contains(dim); });
  };
  for (auto *members = findMembers(); members != space.end(); members = findMembers())
    space =
        unite(subtract(space, unite(members->getPer(), *members)), sourcesOfMembers.at(*members));

  auto amount = static_cast<double>(factor);
  llvm::json::Array numbers;
  for (DimAttr dim : space)
    if (signature.has(dim) && (!dim.isStatic() || boundsAnother(dim, space)))
      numbers.push_back(signature.indexOf(dim));
    else
      amount *= static_cast<double>(dim.getSize().value_or(1));
  return llvm::json::Array{amount, std::move(numbers)};
}

} // namespace rf
