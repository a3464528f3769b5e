# What scikit-build-core puts into the wheel beside the Python files.
include(cmake/InstallRuntime.cmake)

install(TARGETS _core LIBRARY DESTINATION rf_mlir)
rf_install_runtime(${SKBUILD_DATA_DIR})
