# RFStaticMLIR: all that a binary needs to depend on glibc alone. MLIR's own targets for its archives
# would still link libLLVM.so, so the linker gets the files and takes what it needs.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(FILTER archives EXCLUDE REGEX "Test[^/]*$")
find_library(ZLIB_ARCHIVE libz.a REQUIRED)
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)

add_library(RFStaticMLIR INTERFACE)
target_link_libraries(RFStaticMLIR INTERFACE
                      "$<LINK_GROUP:RESCAN,${archives},${ZLIB_ARCHIVE},${ZSTD_ARCHIVE}>")
target_link_options(RFStaticMLIR INTERFACE -static-libstdc++ -static-libgcc
                    LINKER:--gc-sections,--as-needed)
