# `cpack`: the files of `cmake --install` as a .deb.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The rf-mlir maintainers" CACHE STRING "The maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler for RETURNN frontend programs")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The command-line tools, a plugin for mlir-opt, and the libraries and headers\nof find_package(RF).")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)

# Debian 12 has no package of GCC 16, so its libstdc++ cannot be listed.
set(llvm ${LLVM_VERSION_MAJOR})
set(since "(>= 1:${LLVM_PACKAGE_VERSION})")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36), libllvm${llvm} ${since}, libmlir-${llvm} ${since}")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libmlir-${llvm}-dev, llvm-${llvm}-dev, mlir-${llvm}-tools")
include(CPack)
