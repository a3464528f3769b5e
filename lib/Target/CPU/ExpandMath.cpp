//===- ExpandMath.cpp - Math functions as vector code ---------------------===//
//
// The polynomials are minimax fits of the relative error, rounded to f32.
//
//===----------------------------------------------------------------------===//
#include "rf/Conversion/Passes.h"
#include "rf/Target/CPU/Passes.h"
#include "rf/Target/Lowering.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <numbers>

namespace rf {
#define GEN_PASS_DEF_CPUEXPANDMATH
#include "rf/CPUPasses.h.inc"

namespace {
using namespace mlir;
using namespace arith;
using std::numbers::ln2;

/// Builds the replacement of an op on floats or vectors of them.
class MathBuilder : public ImplicitLocOpBuilder {
public:
  explicit MathBuilder(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op), type(op->getResult(0).getType()) {}

  /// An x that is not above 0 needs one scaling step, and has so small a factor of ln 2 that one
  /// constant for it will do. The polynomial is scaled down and the power of two up, so that the
  /// latter stays normal for denormal results and is exactly 0 for -inf.
  Value expOfNonpositive(Value x) {
    constexpr int kShift = 32;
    x = atLeast(x, -(kBias + kShift) * ln2);
    Value biased = fma(x, number(std::numbers::log2e), number(kRounder + kBias + kShift));
    Value rest = fma(op<SubFOp>(biased, number(kRounder + kBias + kShift)), number(-ln2), x);
    Value power =
        polynomial(rest, {1, 0.999999702, 0.499991447, 0.166676402, 0.0418983884, 0.00829022937},
                   std::ldexp(1.0, -kShift));
    return op<MulFOp>(power, powerOfTwo(bitsOf(biased)));
  }

  /// Scales in two steps, since 2^n itself may not be a normal number.
  Value exp(Value x) {
    x = atLeast(x, -150);
    x = op<SelectOp>(op<CmpFOp>(CmpFPredicate::OGT, x, number(89)), number(89), x);
    Value biased = fma(x, number(std::numbers::log2e), number(kRounder + (2 * kBias)));
    Value n = op<SubFOp>(biased, number(kRounder + (2 * kBias)));
    constexpr auto kHigh = static_cast<float>(ln2);
    Value rest = fma(n, number(kHigh - ln2), fma(n, number(-kHigh), x));
    Value power = polynomial(
        rest, {1, 1, 0.49999994, 0.166665196, 0.0416683927, 0.00836878084, 0.00138144672});
    Value both = bitsOf(biased), half = op<ShRUIOp>(both, word(1));
    return op<MulFOp>(op<MulFOp>(power, powerOfTwo(half)), powerOfTwo(op<SubIOp>(both, half)));
  }

  /// For 0 <= x <= 1.
  Value log1pOfFraction(Value x) {
    return op<MulFOp>(x, polynomial(x, {1, -0.499996483, 0.33321324, -0.248571634, 0.191536546,
                                        -0.137538016, 0.0792045221, -0.0300657861, 0.00536482269}));
  }

  /// MLIR's polynomial takes denormals for the least normal number, so they are scaled up.
  Value log(Value x) {
    Value isTiny = op<CmpFOp>(CmpFPredicate::OLT, x, number(std::numeric_limits<float>::min()));
    Value logarithm = op<math::LogOp>(op<SelectOp>(isTiny, op<MulFOp>(x, number(0x1p23)), x));
    return op<SubFOp>(logarithm, op<SelectOp>(isTiny, number(23 * ln2), number(0)));
  }

  /// f64 holds the quotient of two f32 well enough to truncate it, unless it is huge. Only then
  /// does the C library get the lanes one by one.
  Value remainder(Value x, Value y) {
    Type wide = like(getF64Type());
    Value dividend = op<ExtFOp>(wide, x), divisor = op<ExtFOp>(wide, y);
    Value quotient = op<math::TruncOp>(op<DivFOp>(dividend, divisor));
    Value rest = op<TruncFOp>(type, op<SubFOp>(dividend, op<MulFOp>(quotient, divisor)));
    Value isHard =
        op<OrIOp>(op<CmpFOp>(CmpFPredicate::UGE, op<math::AbsFOp>(op<TruncFOp>(type, quotient)),
                             number(0x1p28)),
                  op<CmpFOp>(CmpFPredicate::UNO, rest, rest));
    auto branch = scf::IfOp::create(
        *this, op<vector::ReductionOp>(vector::CombiningKind::OR, isHard),
        [&](OpBuilder &, Location) { scf::YieldOp::create(*this, op<RemFOp>(x, y)); },
        [&](OpBuilder &, Location) { scf::YieldOp::create(*this, op<math::CopySignOp>(rest, x)); });
    return branch.getResult(0);
  }

  /// Two instructions where the order of -0 and +0 does not matter, and six where it does.
  Value extreme(CmpFPredicate isBeyond, Value x, Value y) {
    Value ordered = op<SelectOp>(op<CmpFOp>(isBeyond, x, y), x, y);
    return op<SelectOp>(op<CmpFOp>(CmpFPredicate::UNO, x, x), x, ordered);
  }

private:
  static constexpr int kBias = 127;
  /// Adding this rounds to an integer, which lands in the low bits.
  static constexpr double kRounder = 0x1.8p23;

  template <typename Op, typename... Operands>
  Value op(Operands... operands) {
    return Op::create(*this, operands...);
  }

  Type like(Type element) const {
    auto vector = dyn_cast<VectorType>(type);
    return vector ? vector.clone(element) : element;
  }
  Value constant(TypedAttr value) {
    if (auto vector = dyn_cast<VectorType>(like(value.getType())))
      value = DenseElementsAttr::get(vector, value);
    return op<ConstantOp>(value);
  }
  Value number(double value) { return constant(getF32FloatAttr(static_cast<float>(value))); }
  Value word(int value) { return constant(getI32IntegerAttr(value)); }
  Value bitsOf(Value x) { return op<BitcastOp>(like(getI32Type()), x); }
  /// The number whose exponent field is the low bits of `biased`.
  Value powerOfTwo(Value biased) { return op<BitcastOp>(type, op<ShLIOp>(biased, word(23))); }
  Value fma(Value x, Value y, Value z) { return op<math::FmaOp>(x, y, z); }

  /// Keeps NaN.
  Value atLeast(Value x, double low) {
    return op<SelectOp>(op<CmpFOp>(CmpFPredicate::OLT, x, number(low)), number(low), x);
  }

  Value polynomial(Value x, ArrayRef<double> coefficients, double scale = 1) {
    Value sum = number(coefficients.back() * scale);
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = fma(sum, x, number(coefficient * scale));
    return sum;
  }

  Type type;
};

bool isF32(Operation *op) { return getElementTypeOrSelf(op->getResult(0)).isF32(); }

/// Replaces the ops of one type for which `build` gives a value.
template <typename Op>
void replaceAll(ModuleOp module, function_ref<Value(MathBuilder &, Op)> build) {
  module.walk([&](Op op) {
    MathBuilder b(op);
    if (Value replacement = build(b, op)) {
      op.replaceAllUsesWith(replacement);
      op.erase();
    }
  });
}

/// Calls glibc's libmvec on pieces of one register. A scalar takes a whole one too, so that a value
/// has the same bits wherever it is in a row.
Value callVectorLibrary(Operation *op, StringRef name, unsigned bits, SymbolTable &symbols) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type type = op->getResult(0).getType(), element = getElementTypeOrSelf(type);
  auto whole = isa<VectorType>(type) ? cast<VectorType>(type) : VectorType::get({1}, element);
  int64_t width = bits / element.getIntOrFloatBitWidth(), size = whole.getNumElements();
  auto piece = VectorType::get({width}, element);
  std::string symbol = (Twine(bits == 512   ? "_ZGVe"
                              : bits == 256 ? "_ZGVd"
                                            : "_ZGVb") +
                        "N" + Twine(width) + std::string(op->getNumOperands(), 'v') + "_" + name)
                           .str();
  auto callee = symbols.lookup<func::FuncOp>(symbol);
  if (!callee) {
    SmallVector<Type> inputs(op->getNumOperands(), piece);
    callee = func::FuncOp::create(b.getUnknownLoc(), symbol, b.getFunctionType(inputs, piece));
    callee.setPrivate();
    symbols.insert(callee);
  }

  auto pick = [&](Value vector, int64_t first, int64_t count, int64_t available) -> Value {
    auto lanes = llvm::map_to_vector(llvm::seq(first, first + count),
                                     [&](int64_t lane) { return std::min(lane, available - 1); });
    return vector::ShuffleOp::create(b, vector, vector, lanes);
  };
  Value result = ConstantOp::create(b, b.getZeroAttr(whole));
  for (int64_t first = 0; first < size; first += width) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return pick(b.createOrFold<vector::BroadcastOp>(whole, operand), first, width, size);
    });
    Value values = pick(func::CallOp::create(b, callee, operands).getResult(0), 0, size, width);
    auto lanes = llvm::map_to_vector(llvm::seq(size), [&](int64_t lane) {
      return lane >= first && lane < first + width ? size + lane - first : lane;
    });
    result = vector::ShuffleOp::create(b, result, values, lanes);
  }
  return type == whole ? result : vector::ExtractOp::create(b, result, 0);
}

struct CPUExpandMath final : impl::CPUExpandMathBase<CPUExpandMath> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!llvm::is_contained({0U, 128U, 256U, 512U}, libmvecBits.getValue())) {
      module.emitError("libmvec-bits must be 0, 128, 256 or 512");
      return signalPassFailure();
    }
    replaceAll<math::Log1pOp>(module, [](MathBuilder &b, math::Log1pOp op) {
      auto exp = op.getOperand().getDefiningOp<math::ExpOp>();
      return isF32(op) && exp && exp->hasAttr(kNonpositiveAttr) ? b.log1pOfFraction(exp) : Value();
    });
    replaceAll<math::ExpOp>(module, [](MathBuilder &b, math::ExpOp op) {
      if (!isF32(op))
        return Value();
      return op->hasAttr(kNonpositiveAttr) ? b.expOfNonpositive(op.getOperand())
                                           : b.exp(op.getOperand());
    });
    replaceAll<math::LogOp>(module, [](MathBuilder &b, math::LogOp op) {
      return isF32(op) ? b.log(op.getOperand()) : Value();
    });
    replaceAll<RemFOp>(module, [](MathBuilder &b, RemFOp op) {
      return isF32(op) && isa<VectorType>(op.getType()) ? b.remainder(op.getLhs(), op.getRhs())
                                                        : Value();
    });
    replaceAll<MaximumFOp>(module, [](MathBuilder &b, MaximumFOp op) {
      return b.extreme(CmpFPredicate::OGT, op.getLhs(), op.getRhs());
    });
    replaceAll<MinimumFOp>(module, [](MathBuilder &b, MinimumFOp op) {
      return b.extreme(CmpFPredicate::OLT, op.getLhs(), op.getRhs());
    });

    RewritePatternSet polynomials(&getContext());
    populateMathPolynomialApproximationPatterns(polynomials, [](StringRef name) {
      return llvm::is_contained<StringRef>(
          {"math.exp", "math.expm1", "math.log", "math.log1p", "math.tanh", "math.erf"}, name);
    });
    rewrite(std::move(polynomials));
    if (libmvecBits == 0) {
      RewritePatternSet calls(&getContext());
      populateMathToLibmConversionPatterns(calls);
      return rewrite(std::move(calls));
    }
    SymbolTable symbols(module);
    for (Operation *op : findLibraryOps()) {
      op->getResult(0).replaceAllUsesWith(
          callVectorLibrary(op, libraryName(op), libmvecBits, symbols));
      op->erase();
    }
  }

  SmallVector<Operation *> findLibraryOps() {
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (!libraryName(op).empty())
        ops.push_back(op);
    });
    return ops;
  }

  /// Applies patterns to the library's ops, and to those of them that the patterns create.
  void rewrite(const FrozenRewritePatternSet &patterns) {
    GreedyRewriteConfig config;
    config.setStrictness(GreedyRewriteStrictness::ExistingOps).enableFolding(false);
    for (int round = 0; round < 2; ++round)
      (void)applyOpPatternsGreedily(findLibraryOps(), patterns, config);
  }
};
} // namespace
} // namespace rf
