find_package(GTest REQUIRED)

# The runtime's tests see neither LLVM nor MLIR, like the runtime itself.
file(GLOB runtime_tests CONFIGURE_DEPENDS Runtime/*.cpp)
add_library(RFRuntimeTests OBJECT ${runtime_tests})
set_target_properties(RFRuntimeTests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(RFRuntimeTests PUBLIC RFRuntime GTest::gtest)

file(GLOB compiler_tests CONFIGURE_DEPENDS Analysis/*.cpp Driver/*.cpp)
add_executable(rf-unit-tests ${compiler_tests})
target_link_libraries(rf-unit-tests PRIVATE RFRuntimeTests RFDriver GTest::gtest_main)

find_path(CUDA_HEADERS cuda.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  target_include_directories(RFRuntimeTests SYSTEM PRIVATE ${CUDA_HEADERS})
endif()
