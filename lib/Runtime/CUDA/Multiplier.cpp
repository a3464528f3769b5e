// Our rows are the library's columns, so it computes the transposed product: its A is our right
// side, and its B our left. That also puts our columns along its bias.
#include "Multiplier.h"

#include "rf/Runtime/ABI.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace rf::runtime {

Gemm Gemm::from(int64_t factorBytes, const RFMatrices &lhs, const RFMatrices &rhs,
                const RFMatrices &residual, const RFMatrices &bias, const RFMatrices &result,
                int64_t epilogue) {
  auto take = [&](const RFMatrices &matrices, Axis down, Axis across) {
    int64_t bytes = down == Depth || across == Depth ? factorBytes : sumBytes(factorBytes);
    Operand operand{matrices.aligned + (matrices.offset * bytes)};
    operand.strides[Batch] = matrices.strides[0];
    operand.strides[down] = matrices.strides[1];
    operand.strides[across] = matrices.strides[2];
    return operand;
  };
  return {factorBytes,
          {result.sizes[0], result.sizes[1], result.sizes[2], lhs.sizes[2]},
          take(lhs, Rows, Depth),
          take(rhs, Depth, Columns),
          (epilogue & kAddsResidual) != 0 ? take(residual, Rows, Columns) : Operand(),
          (epilogue & kAddsBias) != 0 ? take(bias, Rows, Columns) : Operand(),
          take(result, Rows, Columns),
          (epilogue & kAppliesRelu) != 0};
}

} // namespace rf::runtime

namespace rf::runtime::cuda {

/// What NVIDIA recommends for Hopper. Most algorithms ask for none.
constexpr uint64_t kWorkspaceBytes = 32 << 20;
/// Each total of lengths is a shape of its own.
constexpr size_t kMostPlans = 4096;
/// The library takes sizes and strides of 32 bits. Its kernels may also lay the batch, or tiles of
/// rows or columns, along a side of their grid that ends at 65535.
constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();
constexpr std::array<int64_t, Gemm::kAxes> kMostPerCall{65535, 1 << 20, 1 << 20, 1 << 30};

#define RF_SET(function, object, attribute, value)                                                 \
  RF_CUDA(blas, function, object, attribute, static_cast<const void *>(&(value)), sizeof(value))

/// `operand` is a member of `gemm`.
static int64_t elementBytes(const Gemm &gemm, const Gemm::Operand &operand) {
  return &operand == &gemm.lhs || &operand == &gemm.rhs ? gemm.factorBytes
                                                        : Gemm::sumBytes(gemm.factorBytes);
}

void Multiplier::multiply(const Gemm &gemm, Handle stream) {
  for (size_t axis = 0; axis < Gemm::kAxes; ++axis) {
    int64_t size = gemm.sizes[axis], most = kMostPerCall[axis];
    for (const Gemm::Operand &operand : {gemm.lhs, gemm.rhs, gemm.residual, gemm.result})
      most = axis != Gemm::Batch && operand.strides[axis] > kLargest ? 1 : most;
    if (size <= most)
      continue;
    for (int64_t first = 0; first < size; first += most) {
      Gemm part = gemm;
      part.sizes[axis] = std::min(most, size - first);
      for (Gemm::Operand *operand :
           {&part.lhs, &part.rhs, &part.residual, &part.bias, &part.result})
        if (operand->data)
          operand->data += first * operand->strides[axis] * elementBytes(part, *operand);
      if (axis == Gemm::Depth) {
        part.residual = first > 0 ? part.result : part.residual;
        part.bias = first > 0 ? Gemm::Operand() : part.bias;
        part.appliesRelu &= first + most >= size;
      }
      multiply(part, stream);
    }
    return;
  }
  call(gemm, stream);
}

static uint32_t alignmentOf(const void *address, int64_t strideBytes) {
  constexpr uint64_t kMost = 256;
  return 1U << std::countr_zero(reinterpret_cast<uintptr_t>(address) | strideBytes | kMost);
}

void Multiplier::call(const Gemm &gemm, Handle stream) {
  int64_t batch = gemm.sizes[Gemm::Batch];
  auto describe = [&](const Gemm::Operand &operand, Gemm::Axis outer, Gemm::Axis inner) {
    bool isTransposed = operand.strides[inner] != 1 ||
                        (gemm.sizes[outer] > 1 && operand.strides[outer] < gemm.sizes[inner]);
    if (isTransposed)
      std::swap(outer, inner);
    int64_t rows = gemm.sizes[inner], columns = gemm.sizes[outer];
    int64_t batchStride = batch > 1 ? operand.strides[Gemm::Batch] : 0;
    return Layout{rows,
                  columns,
                  columns > 1 ? operand.strides[outer] : rows,
                  batchStride,
                  isTransposed,
                  alignmentOf(operand.data, batchStride * elementBytes(gemm, operand))};
  };
  const Gemm::Operand &residual = gemm.residual.data ? gemm.residual : gemm.result;
  const void *bias = gemm.bias.data;
  uint32_t epilogue = (bias ? kEpilogueBias : 0) | (gemm.appliesRelu ? kEpilogueRelu : 0);
  Problem problem{gemm.factorBytes,
                  batch,
                  {describe(gemm.rhs, Gemm::Depth, Gemm::Columns),
                   describe(gemm.lhs, Gemm::Rows, Gemm::Depth),
                   describe(residual, Gemm::Rows, Gemm::Columns),
                   describe(gemm.result, Gemm::Rows, Gemm::Columns)},
                  epilogue != 0 ? epilogue : kEpilogueNone,
                  alignmentOf(bias, 0)};
  auto found = plans.find(problem);
  if (found == plans.end()) {
    if (plans.size() == kMostPlans)
      plans.clear();
    found = plans.emplace(problem, makePlan(problem, bias)).first;
  }
  const Plan &plan = found->second;
  if (bias)
    RF_SET(cublasLtMatmulDescSetAttribute, plan.operation.get(), kBiasPointer, bias);

  static constexpr std::array<float, 2> kFloats{0, 1};
  static constexpr std::array<double, 2> kDoubles{0, 1};
  auto factor = [&](bool isOne) -> const void * {
    return gemm.factorBytes != sizeof(double) ? static_cast<const void *>(&kFloats[isOne])
                                              : &kDoubles[isOne];
  };
  size_t bytes = plan.choice.workspaceBytes;
  RF_CUDA(blas, cublasLtMatmul, handle.get(), plan.operation.get(), factor(true), gemm.rhs.data,
          plan.layouts[0].get(), gemm.lhs.data, plan.layouts[1].get(),
          factor(gemm.residual.data != nullptr), residual.data, plan.layouts[2].get(),
          gemm.result.data, plan.layouts[3].get(), &plan.choice.algorithm,
          bytes > 0 ? workspace(bytes) : nullptr, bytes, stream);
}

Multiplier::Plan Multiplier::makePlan(const Problem &problem, const void *bias) const {
  bool isF32 = problem.factorBytes != sizeof(double), isBF16 = problem.factorBytes == 2;
  int type = isF32 ? kRealF32 : kRealF64;
  int inF32 = precision == Precision::TF32 ? kComputeTF32 : kComputeF32;
  Handle operation = nullptr, preference = nullptr;
  RF_CUDA(blas, cublasLtMatmulDescCreate, &operation, isF32 ? inF32 : kComputeF64, type);
  Plan plan{{operation, blas.cublasLtMatmulDescDestroy}, {}, {}};
  for (auto [side, attribute] : {std::pair(0, kTransposeA), {1, kTransposeB}}) {
    int32_t form = problem.layouts[side].isTransposed ? kTransposed : kAsStored;
    RF_SET(cublasLtMatmulDescSetAttribute, operation, attribute, form);
  }
  RF_SET(cublasLtMatmulDescSetAttribute, operation, kEpilogue, problem.epilogue);
  // The heuristic takes the alignment of the bias from its address.
  if (bias)
    RF_SET(cublasLtMatmulDescSetAttribute, operation, kBiasPointer, bias);

  RF_CUDA(blas, cublasLtMatmulPreferenceCreate, &preference);
  Descriptor owner(preference, blas.cublasLtMatmulPreferenceDestroy);
  RF_SET(cublasLtMatmulPreferenceSetAttribute, preference, kMostWorkspace, kWorkspaceBytes);
  for (int alignment = kAlignmentOfA; const Layout &matrix : problem.layouts) {
    Handle layout = nullptr;
    bool isFactor = plan.layouts.size() < 2;
    RF_CUDA(blas, cublasLtMatrixLayoutCreate, &layout, isBF16 && isFactor ? kRealBF16 : type,
            matrix.rows, matrix.columns, matrix.leading);
    plan.layouts.emplace_back(layout, blas.cublasLtMatrixLayoutDestroy);
    auto batch = static_cast<int32_t>(problem.batch);
    RF_SET(cublasLtMatrixLayoutSetAttribute, layout, kBatchCount, batch);
    RF_SET(cublasLtMatrixLayoutSetAttribute, layout, kBatchStride, matrix.batchStride);
    RF_SET(cublasLtMatmulPreferenceSetAttribute, preference, alignment++, matrix.alignment);
  }

  int found = 0;
  RF_CUDA(blas, cublasLtMatmulAlgoGetHeuristic, handle.get(), operation, plan.layouts[0].get(),
          plan.layouts[1].get(), plan.layouts[2].get(), plan.layouts[3].get(), preference, 1,
          &plan.choice, &found);
  if (const Layout &result = problem.layouts.back(); found == 0 || plan.choice.status != kSuccess)
    throw DeviceError("cuBLASLt has no algorithm for ", problem.batch, " products with ",
                      result.columns, " rows, ", result.rows, " columns and the epilogue ",
                      problem.epilogue);
  return plan;
}

} // namespace rf::runtime::cuda
