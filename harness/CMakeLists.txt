add_subdirectory(toolchain)

# What fp4check and its workers both need.
add_library(fp4check_protocol STATIC machine.cpp protocol.cpp)
target_link_libraries(fp4check_protocol PUBLIC fp4check_options fmt::fmt ${CMAKE_DL_LIBS})

add_library(fp4check_harness STATIC
  case_file.cpp contract.cpp contract_toml.cpp emulation.cpp image.cpp kernel_source.cpp launcher.cpp placement.cpp
  runner.cpp sanitizer.cpp shape_header.cpp shape_list.cpp shape_text.cpp stored_json.cpp table_text.cpp text.cpp)
target_link_libraries(fp4check_harness
  PUBLIC fp4check_reference fp4check_protocol
  PRIVATE fp4check_toolchain nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
fp4check_build_in_batches(fp4check_harness)

add_subdirectory(worker)
