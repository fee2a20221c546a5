add_subdirectory(html)

add_executable(fp4check
  baseline.cpp baseline_file.cpp bench_command.cpp check_command.cpp dispatch_report.cpp examine.cpp finding_text.cpp flags.cpp
  fuzz_command.cpp html_report.cpp hunt_record.cpp infer_command.cpp json_report.cpp junit_report.cpp
  kernel_location.cpp list_command.cpp main.cpp markdown_report.cpp merge_command.cpp open_kernel.cpp output.cpp
  preflight.cpp real_data.cpp report_forms.cpp saved_accounts.cpp study_command.cpp study_report.cpp terminal.cpp
  text_report.cpp)
target_link_libraries(fp4check PRIVATE fp4check_fuzz fp4check_html fp4check_studies CLI11::CLI11 nlohmann_json::nlohmann_json)
fp4check_build_in_batches(fp4check)
target_compile_definitions(fp4check PRIVATE FP4CHECK_VERSION="${PROJECT_VERSION}")
set_target_properties(fp4check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_BIN_DIR})
add_dependencies(fp4check fp4check_worker fp4check_kernels fp4check_nvcc_lowering)
target_compile_options(fp4check PRIVATE -O1)  # Nothing here is hot, and its JSON is slow to optimise.
