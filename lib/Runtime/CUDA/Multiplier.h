//===- Multiplier.h - Turns a Gemm into calls of cuBLASLt -----------------===//
#pragma once

#include "Blas.h"

#include <map>

namespace rf::runtime::cuda {

/// Remembers the algorithm for each shape. One thread may use it at a time.
class Multiplier {
public:
  /// Gives device memory of some bytes, aligned to 256.
  using Workspace = std::function<void *(size_t)>;

  /// `handle` is from cublasLtCreate.
  Multiplier(const Blas &blas, std::shared_ptr<void> handle, Precision precision,
             Workspace workspace)
      : blas(blas), handle(std::move(handle)), precision(precision),
        workspace(std::move(workspace)) {}

  /// No size may be 0. The handle's context must be current.
  void multiply(const Gemm &gemm, Handle stream);

private:
  /// A matrix as the library sees it, which is column by column.
  struct Layout {
    int64_t rows, columns, leading, batchStride;
    bool isTransposed;
    uint32_t alignment;

    auto operator<=>(const Layout &) const = default;
  };
  struct Problem {
    int64_t factorBytes, batch;
    /// Of A, B, C and D.
    std::array<Layout, 4> layouts;
    uint32_t epilogue, biasAlignment;

    auto operator<=>(const Problem &) const = default;
  };
  using Descriptor = std::unique_ptr<void, int (*)(Handle)>;
  struct Plan {
    Descriptor operation;
    std::vector<Descriptor> layouts;
    Heuristic choice;
  };

  void call(const Gemm &gemm, Handle stream);
  Plan makePlan(const Problem &problem, const void *bias) const;

  const Blas &blas;
  std::shared_ptr<void> handle;
  Precision precision;
  Workspace workspace;
  std::map<Problem, Plan> plans;
};

} // namespace rf::runtime::cuda
