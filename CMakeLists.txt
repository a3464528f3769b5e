cmake_minimum_required(VERSION 4.4)

set_directory_properties(PROPERTIES CMAKE_CONFIGURE_DEPENDS pyproject.toml)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build")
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

option(RF_BUILD_PYTHON "Build the extension of the Python package" ON)
option(RF_BUILD_TESTS "Build the unit tests and configure lit" ON)

# Clang rejects a precompiled header from a cache.
find_program(RF_CCACHE ccache DOC "The compiler cache, or OFF for none")
if(RF_CCACHE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${PROJECT_SOURCE_DIR}/cmake/cached ${RF_CCACHE})
endif()

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

if(SKBUILD)
  include(cmake/StaticMLIR.cmake)
  set(RF_MLIR_LIBRARIES RFStaticMLIR)
else()
  set(RF_MLIR_LIBRARIES MLIR LLVM)
endif()

include_directories(include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include ${MLIR_INCLUDE_DIRS})

configure_file(cmake/Version.h.in include/rf/Version.h @ONLY)
add_subdirectory(dialect ${PROJECT_BINARY_DIR}/include/rf)
add_subdirectory(lib)
if(NOT SKBUILD)
  add_subdirectory(tools)
endif()
if(RF_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(RF_BUILD_TESTS)
  add_subdirectory(test)
endif()

if(SKBUILD)
  include(cmake/Wheel.cmake)
else()
  include(cmake/Install.cmake)
  include(cmake/Debian.cmake)
endif()
