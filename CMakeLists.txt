cmake_minimum_required(VERSION 4.4)

set_directory_properties(PROPERTIES CMAKE_CONFIGURE_DEPENDS pyproject.toml)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(rf-mlir VERSION ${version} LANGUAGES C CXX ASM)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "rf-mlir needs GCC 16, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Without absolute paths in the sources, ccache can serve a checkout in another folder.
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# No NDEBUG: Debian's MLIR has no assertions, but those in its headers work.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_options(-Wall -Wextra -Wno-unused-parameter)
# GCC takes the unions within LLVM's small containers for uninitialized.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

option(RF_BUILD_TESTS "Build the unit tests and configure lit" ON)

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

include_directories(include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include ${MLIR_INCLUDE_DIRS})

configure_file(cmake/Version.h.in include/rf/Version.h @ONLY)
add_subdirectory(dialect ${PROJECT_BINARY_DIR}/include/rf)
add_subdirectory(lib)
add_subdirectory(tools)
add_subdirectory(python)
if(RF_BUILD_TESTS)
  add_subdirectory(test)
endif()
