# What compiled programs link. It uses neither LLVM nor MLIR.
find_package(nlohmann_json 3 REQUIRED)
find_package(Threads REQUIRED)
find_library(MINIZIP_ARCHIVE libminizip.a REQUIRED)
find_library(ZLIB_ARCHIVE libz.a REQUIRED)

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_options(-ffunction-sections -fdata-sections)

file(GLOB sources CONFIGURE_DEPENDS *.cpp CUDA/*.cpp Emulator/*.cpp Files/*.cpp Main/*.cpp)
add_library(RFRuntime STATIC ${sources})
set_target_properties(RFRuntime PROPERTIES OUTPUT_NAME rf_runtime)
set(dependencies nlohmann_json::nlohmann_json Threads::Threads ${MINIZIP_ARCHIVE} ${ZLIB_ARCHIVE})
target_link_libraries(RFRuntime PRIVATE "$<BUILD_LOCAL_INTERFACE:${dependencies}>" ${CMAKE_DL_LIBS})

# rf-translate finds these beside the runtime, so that executables need no zip library.
file(COPY ${MINIZIP_ARCHIVE} ${ZLIB_ARCHIVE} DESTINATION ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY})
