set(LLVM_TARGET_DEFINITIONS Ops.td)
mlir_tablegen(Dialect.h.inc -gen-dialect-decls)
mlir_tablegen(Dialect.cpp.inc -gen-dialect-defs)
foreach(part Enums:enum Attrs:attrdef Types:typedef Ops:op)
  string(REPLACE ":" ";" part ${part})
  list(GET part 0 file)
  list(GET part 1 generator)
  mlir_tablegen(${file}.h.inc -gen-${generator}-decls)
  mlir_tablegen(${file}.cpp.inc -gen-${generator}-defs)
endforeach()
mlir_tablegen(ops.md -gen-dialect-doc)

# TableGen emits only the interfaces of its main file.
set(LLVM_TARGET_DEFINITIONS ElementwiseOps.td)
mlir_tablegen(Interfaces.h.inc -gen-op-interface-decls)
mlir_tablegen(Interfaces.cpp.inc -gen-op-interface-defs)

set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(TransformsPasses.h.inc -gen-pass-decls -name Transforms -DRF_TRANSFORMS)
mlir_tablegen(AutodiffPasses.h.inc -gen-pass-decls -name Autodiff -DRF_AUTODIFF)
mlir_tablegen(KernelsPasses.h.inc -gen-pass-decls -name Kernels -DRF_KERNELS)
mlir_tablegen(ConversionPasses.h.inc -gen-pass-decls -name Conversion -DRF_CONVERSION)
mlir_tablegen(CPUPasses.h.inc -gen-pass-decls -name CPU -DRF_CPU)
mlir_tablegen(NVIDIAPasses.h.inc -gen-pass-decls -name NVIDIA -DRF_NVIDIA)
mlir_tablegen(passes.md -gen-pass-doc -DRF_TRANSFORMS -DRF_AUTODIFF -DRF_KERNELS -DRF_CONVERSION
              -DRF_CPU -DRF_NVIDIA)
add_public_tablegen_target(RFGenerated)

# The references as `./dev docs` puts them into docs/: with a title, and without the lines that
# only MLIR's website or its C++ users need.
set(docs ${PROJECT_BINARY_DIR}/docs)
add_custom_command(
  OUTPUT ${docs}/ops.md ${docs}/passes.md
  COMMAND ${CMAKE_COMMAND} -E make_directory ${docs}
  COMMAND sed -E "/^(\\[TOC\\]|Traits:|Interfaces:|Effects:)/,+1d" ops.md > ${docs}/ops.md
  COMMAND sed -E "1a\\\\n# Passes" passes.md | sed -E "s/^### `-/## `--/;s/^#### /### /"
          > ${docs}/passes.md
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/ops.md ${CMAKE_CURRENT_BINARY_DIR}/passes.md RFGenerated
  COMMENT "Writing the op and pass references"
  VERBATIM)
add_custom_target(RFReferences ALL DEPENDS ${docs}/ops.md ${docs}/passes.md)
