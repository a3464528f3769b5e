// It refuses what cublasLt.h forbids, and holds each call to the promises under which its algorithm
// was chosen.
#include "EmulatedBlas.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace rf::runtime::emulator {
namespace {
using namespace cuda;

/// Every algorithm asks for some, so that the caller's handling of it is tested.
constexpr size_t kWorkspaceBytes = 1024, kWorkspaceAlignment = 256;

struct Operation {
  int compute, scale;
  int32_t formOfA = kAsStored, formOfB = kAsStored;
  uint32_t epilogue = kEpilogueNone;
  const void *bias = nullptr;
};

struct Layout {
  int type;
  int64_t rows, columns, leading;
  int32_t batch = 1;
  int64_t batchStride = 0;
};

struct Preference {
  uint64_t workspaceBytes = 0;
  std::array<uint32_t, 4> alignments{256, 256, 256, 256};
};

thread_local std::string lastBlasError;

int refuse(std::string message, int status = kBlasInvalidValue) {
  lastBlasError = std::move(message);
  return status;
}

template <typename T>
int create(Handle *place, T object) {
  *place = new T(object);
  return kSuccess;
}

template <typename T>
int destroy(Handle object) {
  delete static_cast<T *>(object);
  return kSuccess;
}

template <typename T>
int assign(T &field, const void *value, size_t bytes) {
  if (bytes != sizeof(T)) // NOLINT(bugprone-sizeof-expression)
    return refuse("an attribute has the wrong size");
  field = *static_cast<const T *>(value);
  return kSuccess;
}

int refuseAttribute(int attribute) {
  return refuse(concat("the emulator lacks the attribute ", attribute), kBlasNotSupported);
}

/// `D = epilogue(alpha * op(A) * op(B) + beta * C)`, with each matrix column by column.
class Product {
public:
  Product(Handle described, std::array<Handle, 4> matrices)
      : operation(*static_cast<Operation *>(described)) {
    std::ranges::transform(matrices, layouts.begin(),
                           [](Handle layout) { return *static_cast<Layout *>(layout); });
  }

  /// Says what is wrong with the descriptors, if anything.
  const char *findFault() const {
    const auto &[a, b, c, d] = layouts;
    bool isF32 = operation.compute == kComputeF32 || operation.compute == kComputeTF32;
    if (operation.scale != (isF32 ? kRealF32 : kRealF64) ||
        (!isF32 && operation.compute != kComputeF64))
      return "the types of the computation and of its factors do not match";
    int factors = hasBF16() && operation.compute == kComputeF32 ? kRealBF16 : operation.scale;
    for (const Layout &layout : layouts) {
      if (layout.type != (&layout <= &b ? factors : operation.scale) || layout.batch != d.batch)
        return "the matrices differ in their types or their batches";
      if (std::min<int64_t>({layout.rows, layout.columns, layout.batch}) < 1 ||
          std::max({layout.leading, layout.columns}) > std::numeric_limits<int32_t>::max())
        return "a size is 0 or does not fit into 32 bits";
      if (layout.leading < layout.rows || layout.batchStride < 0)
        return "the columns of a matrix overlap";
    }
    if (shapeOf(a, operation.formOfA) != std::pair(d.rows, depth()) ||
        shapeOf(b, operation.formOfB) != std::pair(depth(), d.columns) ||
        shapeOf(c, kAsStored) != shapeOf(d, kAsStored))
      return "the shapes of the matrices do not match";
    if (operation.epilogue != kEpilogueNone &&
        (operation.epilogue == 0 || (operation.epilogue & ~(kEpilogueBias | kEpilogueRelu)) != 0))
      return "the emulator lacks this epilogue";
    return hasBias() && !operation.bias ? "the bias is missing" : nullptr;
  }

  /// Stands for all that an algorithm depends on, but for the alignments.
  uint64_t fingerprint() const {
    std::string text = concat(operation.compute, layouts[0].type, operation.formOfA,
                              operation.formOfB, operation.epilogue);
    for (const Layout &layout : layouts)
      text += concat(" ", layout.rows, " ", layout.columns, " ", layout.leading, " ", layout.batch);
    return std::hash<std::string>()(text);
  }

  bool hasBF16() const { return layouts[0].type == kRealBF16; }

  /// A and B hold the type `Factor`.
  template <typename Factor, typename T>
  int run(const Memory &memory, std::array<const void *, 4> addresses, T alpha, T beta) const {
    std::array<void *, 4> data{};
    for (size_t i = 0; i < data.size(); ++i) {
      const Layout &layout = layouts[i];
      int64_t last = placeOf(layout, layout.batch - 1, layout.rows - 1, layout.columns - 1);
      if (data[i] = memory.find(addresses[i], (last + 1) * (i < 2 ? sizeof(Factor) : sizeof(T)));
          !data[i])
        return refuse(concat("the matrix ", "ABCD"[i], " is outside the device's allocations"));
    }
    const auto *left = static_cast<const Factor *>(data[0]),
               *right = static_cast<const Factor *>(data[1]);
    auto *residual = static_cast<T *>(data[2]), *result = static_cast<T *>(data[3]);
    const auto &[a, b, c, d] = layouts;
    auto *bias = static_cast<const T *>(memory.find(operation.bias, d.rows * sizeof(T)));
    if (hasBias() && !bias)
      return refuse("the bias is outside the device's allocations");
    if (data[3] == data[0] || data[3] == data[1] || (data[3] == data[2] && c.leading != d.leading))
      return refuse("the result overlaps an operand");

    std::vector<T> sums(d.rows);
    for (int64_t batch = 0; batch < d.batch; ++batch)
      for (int64_t column = 0; column < d.columns; ++column) {
        std::ranges::fill(sums, 0);
        for (int64_t k = 0; k < depth(); ++k) {
          T factor = narrow(right[placeOf(b, batch, k, column, operation.formOfB)]);
          for (int64_t row = 0; row < d.rows; ++row)
            sums[row] += narrow(left[placeOf(a, batch, row, k, operation.formOfA)]) * factor;
        }
        for (int64_t row = 0; row < d.rows; ++row) {
          T sum = alpha * sums[row];
          sum += beta != 0 ? beta * residual[placeOf(c, batch, row, column)] : 0;
          sum += hasBias() ? bias[row] : 0;
          bool isCut = (operation.epilogue & kEpilogueRelu) != 0 && sum < 0;
          result[placeOf(d, batch, row, column)] = isCut ? 0 : sum;
        }
      }
    return kSuccess;
  }

  Operation operation;

private:
  static std::pair<int64_t, int64_t> shapeOf(const Layout &layout, int form) {
    return form == kAsStored ? std::pair(layout.rows, layout.columns)
                             : std::pair(layout.columns, layout.rows);
  }

  static int64_t placeOf(const Layout &layout, int64_t batch, int64_t row, int64_t column,
                         int form = kAsStored) {
    if (form != kAsStored)
      std::swap(row, column);
    return (batch * layout.batchStride) + (column * layout.leading) + row;
  }

  int64_t depth() const { return shapeOf(layouts[0], operation.formOfA).second; }
  bool hasBias() const { return (operation.epilogue & kEpilogueBias) != 0; }

  /// TF32 lacks the last 13 bits of a float.
  float narrow(float x) const {
    constexpr uint32_t kUnit = 1 << 13;
    if (operation.compute != kComputeTF32 || !std::isfinite(x))
      return x;
    return std::bit_cast<float>((std::bit_cast<uint32_t>(x) + (kUnit / 2)) & ~(kUnit - 1));
  }
  static double narrow(double x) { return x; }
  static float narrow(uint16_t bf16) { return std::bit_cast<float>(uint32_t{bf16} << 16); }

  std::array<Layout, 4> layouts{};
};

/// An algorithm holds the alignments of A, B, C and D, and then the product's fingerprint.
int chooseAlgorithm(Handle, Handle operation, Handle a, Handle b, Handle c, Handle d,
                    Handle preferred, int wanted, Heuristic *choice, int *found) {
  Product product(operation, {a, b, c, d});
  if (const char *fault = wanted < 1 ? "no algorithm is asked for" : product.findFault())
    return refuse(fault);
  const auto &preference = *static_cast<Preference *>(preferred);
  *choice = {};
  *std::ranges::copy(preference.alignments, choice->algorithm.data.begin()).out =
      product.fingerprint();
  choice->workspaceBytes = kWorkspaceBytes;
  *found = preference.workspaceBytes >= kWorkspaceBytes ? 1 : 0;
  return kSuccess;
}

bool isAligned(const void *address, uint64_t alignment) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

int multiply(Handle, Handle operation, const void *alpha, const void *a, Handle layoutOfA,
             const void *b, Handle layoutOfB, const void *beta, const void *c, Handle layoutOfC,
             void *d, Handle layoutOfD, const Algorithm *algorithm, void *workspace,
             size_t workspaceBytes, Handle) {
  Product product(operation, {layoutOfA, layoutOfB, layoutOfC, layoutOfD});
  std::array<const void *, 4> addresses{a, b, c, d};
  if (const char *fault = product.findFault())
    return refuse(fault);
  if (!algorithm || algorithm->data[addresses.size()] != product.fingerprint())
    return refuse("the algorithm was chosen for another product");
  for (size_t i = 0; i < addresses.size(); ++i)
    if (!isAligned(addresses[i], algorithm->data[i]))
      return refuse(concat("the matrix ", "ABCD"[i], " is misaligned for the algorithm"));
  int status = kSuccess;
  bool hasContext = withDeviceMemory([&](Memory &memory) {
    auto run = [&]<typename Factor, typename T>(Factor, T) {
      return product.run<Factor>(memory, addresses, *static_cast<const T *>(alpha),
                                 *static_cast<const T *>(beta));
    };
    void *scratch = memory.find(workspace, workspaceBytes);
    if (!scratch || workspaceBytes < kWorkspaceBytes ||
        !isAligned(workspace, kWorkspaceAlignment)) {
      status = refuse("the workspace is too small, misaligned or not on the device");
      return;
    }
    std::memset(scratch, 0xff, workspaceBytes);
    status = product.hasBF16()                     ? run(uint16_t{}, float{})
             : product.operation.scale == kRealF32 ? run(float{}, float{})
                                                   : run(double{}, double{});
  });
  return hasContext ? status : refuse("no context is current", kBlasNotInitialized);
}

void defineDescriptors(Blas &blas) {
  blas.cublasLtMatmulDescCreate = [](Handle *place, int compute, int scale) {
    return create(place, Operation{compute, scale});
  };
  blas.cublasLtMatmulDescSetAttribute = [](Handle object, int attribute, const void *value,
                                           size_t bytes) {
    auto &operation = *static_cast<Operation *>(object);
    if (attribute == kTransposeA || attribute == kTransposeB)
      return assign(attribute == kTransposeA ? operation.formOfA : operation.formOfB, value, bytes);
    if (attribute == kEpilogue)
      return assign(operation.epilogue, value, bytes);
    return attribute == kBiasPointer ? assign(operation.bias, value, bytes)
                                     : refuseAttribute(attribute);
  };
  blas.cublasLtMatmulDescDestroy = destroy<Operation>;
  blas.cublasLtMatrixLayoutCreate = [](Handle *place, int type, uint64_t rows, uint64_t columns,
                                       int64_t leading) {
    return create(place,
                  Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
  };
  blas.cublasLtMatrixLayoutSetAttribute = [](Handle object, int attribute, const void *value,
                                             size_t bytes) {
    auto &layout = *static_cast<Layout *>(object);
    if (attribute == kBatchCount)
      return assign(layout.batch, value, bytes);
    return attribute == kBatchStride ? assign(layout.batchStride, value, bytes)
                                     : refuseAttribute(attribute);
  };
  blas.cublasLtMatrixLayoutDestroy = destroy<Layout>;
  blas.cublasLtMatmulPreferenceCreate = [](Handle *place) { return create(place, Preference()); };
  blas.cublasLtMatmulPreferenceSetAttribute = [](Handle object, int attribute, const void *value,
                                                 size_t bytes) {
    auto &preference = *static_cast<Preference *>(object);
    if (size_t matrix = attribute - kAlignmentOfA; matrix < preference.alignments.size())
      return assign(preference.alignments[matrix], value, bytes);
    return attribute == kMostWorkspace ? assign(preference.workspaceBytes, value, bytes)
                                       : refuseAttribute(attribute);
  };
  blas.cublasLtMatmulPreferenceDestroy = destroy<Preference>;
}

Blas defineBlas() {
  Blas blas;
  defineDescriptors(blas);
  blas.cublasLtGetStatusString = [](int) { return lastBlasError.c_str(); };
  blas.cublasLtCreate = [](Handle *place) {
    return withDeviceMemory([&](Memory &memory) { *place = &memory; })
               ? kSuccess
               : refuse("no context is current", kBlasNotInitialized);
  };
  blas.cublasLtDestroy = [](Handle) { return kSuccess; };
  blas.cublasLtMatmulAlgoGetHeuristic = chooseAlgorithm;
  blas.cublasLtMatmul = multiply;
  return blas;
}
} // namespace

const Blas &emulatedBlas() {
  static const Blas blas = defineBlas();
  return blas;
}

} // namespace rf::runtime::emulator
