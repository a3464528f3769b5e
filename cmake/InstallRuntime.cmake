# What a program of `--emit=object` is linked with. Every package has it at the same place.
set(RF_INSTALL_LIBDIR lib/rf-mlir)

function(rf_install_runtime prefix)
  install(FILES $<TARGET_FILE:RFRuntime> ${MINIZIP_ARCHIVE} ${ZLIB_ARCHIVE}
          DESTINATION ${prefix}/${RF_INSTALL_LIBDIR})
  install(FILES include/rf/Runtime/rf_model.h DESTINATION ${prefix}/include/rf/Runtime)
endfunction()
