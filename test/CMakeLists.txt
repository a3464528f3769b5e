find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_subdirectory(unit)

# Only for clang-tidy. test/packaging builds the example against an installation.
file(GLOB example CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/out-of-tree/*.cpp)
add_library(RFExample OBJECT EXCLUDE_FROM_ALL ${example})
target_link_libraries(RFExample PRIVATE RFDriver)
target_precompile_headers(RFExample REUSE_FROM RFIR)
