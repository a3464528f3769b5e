//===- Emulation.cpp - Retargets NVVM kernels to the CPU ------------------===//
#include "PTX.h"
#include "rf/Runtime/Emulator.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Linker/Linker.h"

namespace rf {
using namespace llvm;
using runtime::Register;

namespace {
class Retargeter {
public:
  explicit Retargeter(Module &module) : module(module), b(module.getContext()) {}

  Error run() {
    for (GlobalVariable &shared : make_early_inc_range(module.globals()))
      replaceShared(shared);
    for (Function &function : make_early_inc_range(module)) {
      if (function.getName().starts_with("__nv_"))
        function.setName(function.getName().drop_front(strlen("__nv_")).str());
      for (Instruction &instruction : make_early_inc_range(instructions(function))) {
        b.SetInsertPoint(&instruction);
        checkAccess(instruction);
        if (auto *call = dyn_cast<CallInst>(&instruction); call && !replaceIntrinsic(*call))
          return createStringError("the emulator lacks " + call->getCalledFunction()->getName());
      }
    }
    return Error::success();
  }

  /// The rows of the table, whose last is null.
  Constant *tabulate() {
    auto *row = StructType::get(b.getPtrTy(), b.getPtrTy());
    SmallVector<Constant *> rows;
    for (Function *kernel : to_vector(make_pointer_range(module)))
      if (!kernel->isDeclaration())
        rows.push_back(ConstantStruct::get(
            row, b.CreateGlobalString(kernel->getName(), "", 0, &module), wrap(*kernel)));
    rows.push_back(Constant::getNullValue(row));
    return ConstantArray::get(ArrayType::get(row, rows.size()), rows);
  }

private:
  Value *call(StringRef name, Type *result, ArrayRef<Value *> arguments = {}) {
    auto types = map_to_vector(arguments, [](Value *value) { return value->getType(); });
    return b.CreateCall(module.getOrInsertFunction(("rf_emulator_" + name).str(),
                                                   FunctionType::get(result, types, false)),
                        arguments);
  }

  /// The only variable of a module is its dynamic shared memory.
  void replaceShared(GlobalVariable &shared) {
    convertUsersOfConstantsToInstructions(&shared);
    for (Use &use : make_early_inc_range(shared.uses())) {
      Function *user = cast<Instruction>(use.getUser())->getFunction();
      b.SetInsertPoint(user->getEntryBlock().getFirstInsertionPt());
      use.set(b.CreateAddrSpaceCast(call("shared", b.getPtrTy()), shared.getType()));
    }
    shared.eraseFromParent();
  }

  void checkAccess(Instruction &instruction) {
    auto *atomic = dyn_cast<AtomicRMWInst>(&instruction);
    if (!atomic && !isa<LoadInst, StoreInst>(instruction))
      return;
    Use &pointer = instruction.getOperandUse(isa<StoreInst>(instruction) ? 1 : 0);
    if (isa<AllocaInst>(getUnderlyingObject(pointer)))
      return;
    Type *type = atomic ? atomic->getType() : getLoadStoreType(&instruction);
    Align alignment = atomic ? atomic->getAlign() : getLoadStoreAlignment(&instruction);
    pointer.set(call("access", b.getPtrTy(),
                     {b.CreateAddrSpaceCast(pointer, b.getPtrTy()),
                      b.getInt64(module.getDataLayout().getTypeStoreSize(type)),
                      b.getInt64(alignment.value())}));
    if (atomic)
      atomic->setSyncScopeID(SyncScope::System);
  }

  Value *multiply(CallInst &intrinsic) {
    unsigned count = intrinsic.arg_size();
    IRBuilder<> atEntry(&*intrinsic.getFunction()->getEntryBlock().getFirstInsertionPt());
    Value *registers = atEntry.CreateAlloca(b.getInt32Ty(), b.getInt32(count));
    auto place = [&](unsigned i) { return b.CreateConstGEP1_32(b.getInt32Ty(), registers, i); };
    for (unsigned i = 0; i < count; ++i)
      b.CreateStore(intrinsic.getArgOperand(i), place(i));
    auto *sums = cast<StructType>(intrinsic.getType());
    call("multiply", b.getVoidTy(),
         {registers, b.getInt32(sums->getElementType(0)->isFloatTy() ? 1 : 0)});
    return b.CreateAlignedLoad(sums, place(count - sums->getNumElements()), Align(4));
  }

  /// False for an instruction that it does not know.
  bool replaceIntrinsic(CallInst &intrinsic) {
    auto read = [&](Register which) {
      return call("register", b.getInt32Ty(), b.getInt32(static_cast<int>(which)));
    };
    Value *result = nullptr;
    switch (intrinsic.getIntrinsicID()) {
    case Intrinsic::nvvm_read_ptx_sreg_tid_x:
      result = read(Register::Thread);
      break;
    case Intrinsic::nvvm_read_ptx_sreg_ntid_x:
      result = read(Register::BlockSize);
      break;
    case Intrinsic::nvvm_read_ptx_sreg_ctaid_x:
      result = read(Register::Block);
      break;
    case Intrinsic::nvvm_barrier_cta_sync_aligned_all:
      call("barrier", b.getVoidTy());
      break;
    case Intrinsic::nvvm_nanosleep:
      call("sleep", b.getVoidTy());
      break;
    case Intrinsic::nvvm_membar_gl: // One thread runs at a time.
      break;
    case Intrinsic::nvvm_shfl_sync_bfly_i32:
      result =
          call("shuffle", b.getInt32Ty(), {intrinsic.getArgOperand(1), intrinsic.getArgOperand(2)});
      break;
    case Intrinsic::nvvm_mma_m16n8k16_row_col_bf16:
    case Intrinsic::nvvm_mma_m16n8k32_row_col_u8_s8:
      result = multiply(intrinsic);
      break;
    default:
      return !intrinsic.getCalledFunction()->isTargetIntrinsic();
    }
    if (result)
      intrinsic.replaceAllUsesWith(result);
    intrinsic.eraseFromParent();
    return true;
  }

  /// Makes the kernel an ordinary function, and gives one that takes its parameters as a launch
  /// does.
  Function *wrap(Function &kernel) {
    kernel.setCallingConv(CallingConv::C);
    kernel.setAttributes({});
    kernel.setLinkage(GlobalValue::InternalLinkage);
    Function *wrapper =
        Function::Create(FunctionType::get(b.getVoidTy(), b.getPtrTy(), false),
                         GlobalValue::InternalLinkage, kernel.getName() + "_run", module);
    b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", wrapper));
    SmallVector<Value *> arguments;
    for (Argument &parameter : kernel.args()) {
      Value *slot = b.CreateConstGEP1_64(b.getPtrTy(), wrapper->getArg(0), parameter.getArgNo());
      arguments.push_back(b.CreateLoad(parameter.getType(), b.CreateLoad(b.getPtrTy(), slot)));
    }
    b.CreateCall(&kernel, arguments);
    b.CreateRetVoid();
    return wrapper;
  }

  Module &module;
  IRBuilder<> b;
};
} // namespace

Expected<GlobalVariable *> moveToEmulator(std::unique_ptr<Module> kernels, Module &host) {
  constexpr StringLiteral kTable = "rf_emulated_kernels";
  if (Error error =
          optimizeKernels(*kernels, kDefaultArchitecture, /*linksLibdevice=*/false).takeError())
    return error;
  Retargeter retargeter(*kernels);
  if (Error error = retargeter.run())
    return error;
  Constant *rows = retargeter.tabulate();
  kernels->insertGlobalVariable(
      new GlobalVariable(rows->getType(), true, GlobalValue::ExternalLinkage, rows, kTable));
  kernels->setTargetTriple(host.getTargetTriple());
  kernels->setDataLayout(host.getDataLayout());
  if (Linker::linkModules(host, std::move(kernels)))
    return createStringError("cannot link the kernels into the host's code");
  return host.getGlobalVariable(kTable);
}

} // namespace rf
