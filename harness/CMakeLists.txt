add_subdirectory(build)

# What fp4check and its workers both need.
add_library(fp4check_protocol STATIC process/protocol.cpp)
target_link_libraries(fp4check_protocol PUBLIC fp4check_base)

add_library(fp4check_harness STATIC)
fp4check_add_sources(fp4check_harness . contract memory process EXCEPT process/protocol.cpp)
target_sources(fp4check_harness PRIVATE build/kernel_source.cpp)
target_link_libraries(fp4check_harness
  PUBLIC fp4check_weights fp4check_protocol
  PRIVATE fp4check_toolchain nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

add_subdirectory(worker)
