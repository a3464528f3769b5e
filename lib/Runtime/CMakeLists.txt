# What compiled programs link. It uses neither LLVM nor MLIR.
find_package(nlohmann_json 3 REQUIRED)
find_package(Threads REQUIRED)
find_library(MINIZIP_ARCHIVE libminizip.a REQUIRED)
find_library(ZLIB_ARCHIVE libz.a REQUIRED)

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_options(-ffunction-sections -fdata-sections)

# A folder is one unit, since most of the time for a file goes to the standard headers. The linker
# must be free to leave out each of the others.
file(GLOB mains CONFIGURE_DEPENDS Main/*.cpp)
add_library(RFRuntime STATIC ${mains})
foreach(folder . CUDA Emulator Files)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(RFRuntime PRIVATE ${sources})
  string(REPLACE . Core group ${folder})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endforeach()
set_source_files_properties(Symbols.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(RFRuntime PROPERTIES OUTPUT_NAME rf_runtime UNITY_BUILD ON
                                           UNITY_BUILD_MODE GROUP)
set(dependencies nlohmann_json::nlohmann_json Threads::Threads ${MINIZIP_ARCHIVE} ${ZLIB_ARCHIVE})
target_link_libraries(RFRuntime PRIVATE "$<BUILD_LOCAL_INTERFACE:${dependencies}>" ${CMAKE_DL_LIBS})

# These go with the runtime, so that executables need no zip library.
file(COPY ${MINIZIP_ARCHIVE} ${ZLIB_ARCHIVE} DESTINATION ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY})
