#include "rf/Target/Lowering.h"

#include "rf/Conversion/Passes.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/RegionUtils.h"

namespace rf {

FailureOr<SmallVector<scf::ForallOp>> findOutermostLoops(Operation *root) {
  SmallVector<scf::ForallOp> loops;
  WalkResult result = root->walk<WalkOrder::PreOrder>([&](scf::ForallOp loop) -> WalkResult {
    if (!loop.isNormalized() || !loop.getOutputs().empty())
      return loop.emitOpError("must count up from 0 by 1 and have no results");
    if (loops.empty() || !loops.back()->isAncestor(loop))
      loops.push_back(loop);
    return WalkResult::advance();
  });
  if (result.wasInterrupted())
    return failure();
  return loops;
}

Value takeWorkHint(CodeBuilder &b, scf::ForallOp loop) {
  for (Operation *op = loop->getPrevNode(); op; op = op->getPrevNode())
    if (auto call = dyn_cast<func::CallOp>(op); call && call.getCallee() == kWorkHint) {
      Value work = call.getOperand(0);
      call.erase();
      return work;
    }
  return b.index(std::numeric_limits<int32_t>::max());
}

void eraseWorkHints(ModuleOp module) {
  module.walk([](func::CallOp call) {
    if (call.getCallee() == kWorkHint)
      call.erase();
  });
  if (Operation *declaration = module.lookupSymbol(kWorkHint))
    declaration->erase();
}

Value placeInScratch(CodeBuilder &b, scf::ForallOp loop, bool includesStack, ScratchView view) {
  constexpr int64_t kAlignment = 64;
  Value bytes = b.index(0);
  // A list, since the op after an allocation may be the deallocation that this erases.
  auto allocations =
      llvm::filter_to_vector(llvm::make_pointer_range(*loop.getBody()), [&](Operation *op) {
        return isa<memref::AllocOp>(op) || (includesStack && isa<memref::AllocaOp>(op));
      });
  for (Operation &op : llvm::make_pointee_range(allocations)) {
    auto type = cast<MemRefType>(op.getResult(0).getType());
    if (type.getRank() != 1 || !type.getLayout().isIdentity() ||
        !type.getElementType().isIntOrFloat() ||
        !areValuesDefinedAbove(op.getOperands(), loop.getRegion()))
      continue;
    Value size = type.hasStaticShape() ? b.index(type.getNumElements()) : op.getOperand(0);
    {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPoint(&op);
      for (Operation *user : llvm::make_early_inc_range(op.getUsers()))
        if (isa<memref::DeallocOp>(user))
          user->erase();
      op.getResult(0).replaceAllUsesWith(view(type, bytes, size));
    }
    Value elementBytes = b.index(llvm::divideCeilSigned(type.getElementTypeBitWidth(), 8));
    bytes = b.roundUp(b.add(bytes, b.mul(size, elementBytes)), kAlignment);
  }
  for (Operation &op : llvm::make_early_inc_range(*loop.getBody()))
    if (isa<memref::AllocOp, memref::AllocaOp>(op) && op.use_empty())
      op.erase();
  return bytes;
}

bool isProductOfWords(Operation *op) {
  auto generic = dyn_cast_or_null<linalg::GenericOp>(op);
  auto elementOf = [&](unsigned operand) { return getElementTypeOrSelf(op->getOperand(operand)); };
  return generic && op->hasAttr(kDotAttr) && generic.getNumDpsInputs() == 2 &&
         generic.getIndexingMapsArray() ==
             linalg::MatmulOp::getDefaultIndexingMaps(op->getContext()) &&
         elementOf(0).isInteger(32) && elementOf(1).isInteger(32) &&
         (elementOf(2).isF32() || elementOf(2).isInteger(32));
}

std::string libraryName(Operation *op) {
  StringRef name = TypeSwitch<Operation *, StringRef>(op)
                       .Case<math::ExpOp, math::ExpM1Op, math::LogOp, math::Log1pOp, math::TanhOp,
                             math::ErfOp, math::SinOp, math::CosOp>(
                           [](Operation *op) { return op->getName().stripDialect(); })
                       .Case([](math::PowFOp) { return "pow"; })
                       .Default(StringRef());
  return name.empty() ? ""
                      : (name + (getElementTypeOrSelf(op->getResult(0)).isF32() ? "f" : "")).str();
}

LogicalResult convertToLLVM(Operation *root, const LLVMTypeConverter &converter,
                            RewritePatternSet patterns) {
  populateAffineToStdConversionPatterns(patterns);
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  LLVMConversionTarget target(*root->getContext());
  target.addLegalOp<ModuleOp, gpu::GPUModuleOp>();
  target.addLegalDialect<NVVM::NVVMDialect>();
  if (failed(applyFullConversion(root, target, std::move(patterns))))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  root->walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

} // namespace rf
