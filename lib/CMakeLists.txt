# One library per folder. The order of the calls is the order of dependencies.
function(rf_add_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN} ${RF_MLIR_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY RF_LIBRARIES ${name})
  add_dependencies(${name} RFGenerated)
  # Most of the time for a file goes to MLIR's templates, which the files of a batch share.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
  if(name STREQUAL RFIR)
    target_precompile_headers(${name} PRIVATE <rf/Precompiled.h>)
  else()
    target_precompile_headers(${name} REUSE_FROM RFIR)
  endif()
endfunction()

# These use namespaces whose names clash with MLIR's.
set_source_files_properties(
  Driver/BuildIdentity.cpp Driver/CodeCache.cpp Driver/CompileInProcess.cpp Target/Machine.cpp
  Target/CPU/ExpandMath.cpp Target/CPU/Processor.cpp Target/NVIDIA/Emulation.cpp
  Target/NVIDIA/PTX.cpp Tools/Translate.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

rf_add_library(RFIR IR)
rf_add_library(RFAnalysis Analysis RFIR)
rf_add_library(RFInterpreter Interpreter RFIR)
rf_add_library(RFTransforms Transforms RFAnalysis)
rf_add_library(RFAutodiff Autodiff RFTransforms)
rf_add_library(RFKernels Kernels RFAnalysis)
rf_add_library(RFConversion Conversion RFKernels)
rf_add_library(RFTarget Target RFConversion)
rf_add_library(RFCPU Target/CPU RFTarget)
rf_add_library(RFNVIDIA Target/NVIDIA RFTarget)
add_subdirectory(Runtime)
rf_add_library(RFDriver Driver RFAutodiff RFCPU RFNVIDIA RFInterpreter RFRuntime)
set(model_header ${PROJECT_SOURCE_DIR}/include/rf/Runtime/rf_model.h)
set(archives ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY})
configure_file(Driver/Embedded.s.in Embedded.s @ONLY)
add_library(RFEmbedded OBJECT ${CMAKE_CURRENT_BINARY_DIR}/Embedded.s)
add_dependencies(RFEmbedded RFRuntime)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/Embedded.s PROPERTIES OBJECT_DEPENDS
  "${model_header};${archives}/librf_runtime.a;${archives}/libminizip.a;${archives}/libz.a")
target_sources(RFDriver PRIVATE $<TARGET_OBJECTS:RFEmbedded>)
# The key of the cache of compiled code holds this ID.
target_link_options(RFDriver INTERFACE LINKER:--build-id=sha1)
rf_add_library(RFTools Tools RFDriver)
# The libraries have this header from the precompiled one.
target_compile_options(RFTools INTERFACE "SHELL:-include rf/IR/TraitIDs.h")
