foreach(tool rf-lsp-server rf-opt rf-run rf-translate)
  add_executable(${tool} ${tool}.cpp)
  target_link_libraries(${tool} PRIVATE RFTools)
  set_property(GLOBAL APPEND PROPERTY RF_TOOLS ${tool})
endforeach()

add_library(RFPlugin MODULE Plugin.cpp)
target_link_libraries(RFPlugin PRIVATE RFDriver)
target_link_options(RFPlugin PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(RFPlugin PROPERTIES PREFIX ""
                                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY})
