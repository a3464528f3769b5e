# `cmake --install`: the tools, the plugin, and the libraries and headers of find_package(RF).
include(CMakePackageConfigHelpers)
include(cmake/InstallRuntime.cmake)

get_property(tools GLOBAL PROPERTY RF_TOOLS)
get_property(libraries GLOBAL PROPERTY RF_LIBRARIES)

# Debian keeps libMLIR.so out of the loader's path.
set_target_properties(${tools} RFPlugin PROPERTIES INSTALL_RPATH ${LLVM_LIBRARY_DIR})
foreach(library ${libraries} RFRuntime RFPlugin)
  string(REGEX REPLACE "^RF" "" name ${library})
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name})
endforeach()

# What the build gives to all its targets, a user gets from the two lowest libraries.
target_compile_features(RFIR INTERFACE $<INSTALL_INTERFACE:cxx_std_23>)
target_compile_options(RFIR INTERFACE "$<INSTALL_INTERFACE:SHELL:-include rf/IR/TraitIDs.h>")
set(installed $<INSTALL_PREFIX>/${RF_INSTALL_LIBDIR})
set(dependencies ${installed}/libminizip.a ${installed}/libz.a stdc++ m pthread)
target_link_libraries(RFRuntime INTERFACE "$<INSTALL_INTERFACE:${dependencies}>")

# The first set needs no development files of MLIR.
set(destinations RUNTIME DESTINATION bin ARCHIVE DESTINATION ${RF_INSTALL_LIBDIR}
                 LIBRARY DESTINATION ${RF_INSTALL_LIBDIR} INCLUDES DESTINATION include)
install(TARGETS ${tools} RFRuntime EXPORT RFRuntimeTargets ${destinations})
install(TARGETS ${libraries} RFPlugin EXPORT RFCompilerTargets ${destinations})
rf_install_runtime(.)

install(DIRECTORY include/rf ${PROJECT_BINARY_DIR}/include/rf DESTINATION include
        FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN CMakeFiles EXCLUDE)
install(DIRECTORY dialect DESTINATION include/rf FILES_MATCHING PATTERN *.td)
install(FILES LICENSE DESTINATION share/doc/rf-mlir RENAME copyright)

set(package lib/cmake/RF)
configure_file(cmake/RFConfig.cmake.in package/RFConfig.cmake @ONLY)
write_basic_package_version_file(package/RFConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package})
install(EXPORT RFRuntimeTargets NAMESPACE RF:: DESTINATION ${package})
install(EXPORT RFCompilerTargets NAMESPACE RF:: DESTINATION ${package})
