add_executable(fp4check
  bench_command.cpp
  check_command.cpp
  examine.cpp
  flags.cpp
  fuzz_command.cpp
  infer_command.cpp
  kernel_location.cpp
  list_command.cpp
  main.cpp
  merge_command.cpp
  open_kernel.cpp
  output.cpp
  preflight.cpp
  real_data.cpp
  study_command.cpp
  terminal.cpp)
target_link_libraries(fp4check PRIVATE fp4check_reports fp4check_studies CLI11::CLI11 nlohmann_json::nlohmann_json)
fp4check_build_in_batches(fp4check)
set_target_properties(fp4check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_BIN_DIR})
add_dependencies(fp4check fp4check_worker fp4check_kernels fp4check_nvcc_lowering)
target_compile_options(fp4check PRIVATE -O1)  # Nothing here is hot, and its JSON is slow to optimise.
