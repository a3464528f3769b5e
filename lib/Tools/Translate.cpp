//===- Translate.cpp - rf-translate: compiles a program to native code ----===//
#include "rf/Tools/Tools.h"

#include "PrintVersion.h"
#include "rf/Driver/Compiler.h"
#include "rf/Driver/SourceFile.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using rf::Artifact;
using rf::Precision;

int rf::translateMain(int argc, char **argv) {
  InitLLVM llvm(argc, argv);
  cl::OptionCategory category("Options");
  cl::opt<std::string> input(cl::Positional, cl::desc("PROGRAM.mlir"), cl::init("-"),
                             cl::cat(category));
  cl::opt<std::string> output("o", cl::desc("The file to write"), cl::init("-"), cl::cat(category));
  cl::opt<Artifact> artifact(
      "emit", cl::desc("What to write"), cl::init(Artifact::Executable), cl::cat(category),
      cl::values(clEnumValN(Artifact::Executable, "exe", "An executable (default)"),
                 clEnumValN(Artifact::SharedLibrary, "shared", "A library and its C header"),
                 clEnumValN(Artifact::Object, "object", "An object file for librf_runtime.a"),
                 clEnumValN(Artifact::LLVM, "llvm", "Optimized LLVM IR"),
                 clEnumValN(Artifact::PTX, "ptx", "The kernels for a GPU"),
                 clEnumValN(Artifact::Graph, "dot", "The fused kernels as a graph for Graphviz")));
  cl::opt<rf::Target> target("target", cl::desc("The kind of device"), cl::cat(category),
                             cl::values(clEnumValN(rf::Target::CPU, "cpu", "The CPU (default)"),
                                        clEnumValN(rf::Target::CUDA, "cuda", "An NVIDIA GPU"),
                                        clEnumValN(rf::Target::CUDAEmulator, "cuda-emulator",
                                                   "The GPU's kernels on the CPU, for tests")));
  cl::opt<std::string> architecture(
      "arch", cl::desc("The GPU: sm_80 (default), sm_86, sm_89 or sm_90"), cl::cat(category));
  cl::opt<Precision> precision(
      "precision", cl::desc("How f32 tensors are multiplied; default: the program's own, or f32"),
      cl::cat(category),
      cl::values(clEnumValN(Precision::F32, "f32", "With all their bits"),
                 clEnumValN(Precision::TF32, "tf32", "Rounded to TF32, on a GPU's tensor cores"),
                 clEnumValN(Precision::BF16, "bf16", "Rounded to bfloat16, with sums in f32"),
                 clEnumValN(Precision::Int8, "int8", "Quantized per channel and per row")));
  cl::opt<std::string> shrunk(
      "shrink-weights", cl::value_desc("file"), cl::cat(category),
      cl::desc("Write the weights in that precision to this file, and compile for it"));
  cl::opt<std::string> cpu(
      "cpu", cl::desc("native (default), avx512, avx2, aarch64, or LLVM's name of a processor"),
      cl::cat(category));
  cl::list<std::string> entries(
      "entry",
      cl::desc("A function to compile; default: main or the only one, and all for a library"),
      cl::cat(category));
  cl::opt<std::string> header("header", cl::desc("A library's header; default: its name with .h"),
                              cl::cat(category));
  cl::opt<std::string> prefix(
      "prefix", cl::desc("The prefix of the names in it; default: from the library's name"),
      cl::cat(category));
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter(printVersion);
  cl::ParseCommandLineOptions(argc, argv, "Compiles a RETURNN frontend program at any stage\n");

  SmallString<128> weights(input);
  sys::path::replace_extension(weights, "safetensors");
  for (const cl::opt<std::string> *file : {&output, &shrunk})
    if (sys::fs::equivalent(*file, input) || sys::fs::equivalent(*file, weights)) {
      errs() << "error: " << (file == &output ? "-o " : "--shrink-weights ") << *file
             << " would replace the program or its weights\n";
      return 1;
    }
  rf::SourceFile source(input);
  mlir::ModuleOp module = source.getModule();
  bool isDone =
      module &&
      (precision.getNumOccurrences() == 0 || succeeded(rf::requestPrecision(module, precision))) &&
      succeeded(rf::compileToFile(module, {entries, cpu, target, architecture},
                                  {artifact, output, header, prefix, weights.c_str(), shrunk}));
  return isDone ? 0 : 1;
}
