foreach(tool rf-opt rf-run rf-translate)
  add_executable(${tool} ${tool}.cpp)
  target_link_libraries(${tool} PRIVATE RFTools)
endforeach()
