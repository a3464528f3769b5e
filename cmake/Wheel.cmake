# What scikit-build-core puts into the wheel beside the Python files.
include(cmake/InstallRuntime.cmake)

install(TARGETS _core LIBRARY DESTINATION rf_mlir)
rf_install_runtime(${SKBUILD_DATA_DIR})

# The notices of what is linked into the extension and the runtime.
set(licenses ${SKBUILD_METADATA_DIR}/licenses)
foreach(package libminizip-dev libmlir-22-dev libzstd-dev llvm-22-dev nlohmann-json3-dev zlib1g-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION ${licenses} RENAME ${package} OPTIONAL)
endforeach()
get_directory_property(nanobind_cmake DIRECTORY python DEFINITION nanobind_cmake)
file(GLOB notice ${nanobind_cmake}/../../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${notice} DESTINATION ${licenses} RENAME nanobind)
