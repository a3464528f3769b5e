# rf-opt and rf-translate with one more pass, built against an installed rf-mlir.
cmake_minimum_required(VERSION 4.4)
project(check-nans LANGUAGES C CXX)

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(RF REQUIRED)

add_library(CheckNaNs CheckNaNs.cpp)
target_link_libraries(CheckNaNs PUBLIC RF::Tools)

foreach(tool nan-opt nan-translate)
  add_executable(${tool} ${tool}.cpp)
  target_link_libraries(${tool} PRIVATE CheckNaNs)
endforeach()

find_program(LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_custom_target(
  check ${LIT} --verbose --param=build=${PROJECT_BINARY_DIR} --path=${PROJECT_BINARY_DIR}
        --path=${LLVM_TOOLS_BINARY_DIR} ${PROJECT_SOURCE_DIR}/test
  DEPENDS nan-opt nan-translate)
