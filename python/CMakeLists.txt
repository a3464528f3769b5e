# rf_mlir._core, the extension of the Python package.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_cmake OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
# pip has nanobind in another folder for each build, so only a copy has paths that ccache knows.
file(COPY ${nanobind_cmake}/../ DESTINATION nanobind)
set(nanobind_DIR ${CMAKE_CURRENT_BINARY_DIR}/nanobind/cmake)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(_core NB_DOMAIN rf_mlir NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(_core PRIVATE RFTools)
# Exports nothing from static libraries. Debian builds the zlib archive for that use only.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_core nanobind-static PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Without a wheel, the package is imported from the checkout.
if(NOT SKBUILD)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/rf_mlir)
  configure_file(rf-export.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/rf-export @ONLY)
endif()
