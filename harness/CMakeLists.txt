add_subdirectory(build)

# What fp4check and its workers both need.
add_library(fp4check_protocol STATIC process/protocol.cpp)
target_link_libraries(fp4check_protocol PUBLIC fp4check_base)

add_library(fp4check_harness STATIC
  case_file.cpp
  stored_json.cpp
  contract/breaches.cpp
  contract/contract.cpp
  contract/contract_toml.cpp
  contract/convention.cpp
  contract/keys.cpp
  contract/shape_header.cpp
  contract/shape_list.cpp
  contract/shape_text.cpp
  memory/image.cpp
  memory/placement.cpp
  process/device.cpp
  process/emulation.cpp
  process/gpu_search.cpp
  process/launcher.cpp
  process/runner.cpp
  process/sanitizer.cpp
  build/kernel_source.cpp)
target_link_libraries(fp4check_harness
  PUBLIC fp4check_weights fp4check_protocol
  PRIVATE fp4check_toolchain nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
fp4check_build_in_batches(fp4check_harness)

add_subdirectory(worker)
