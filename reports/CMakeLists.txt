add_subdirectory(html)

add_library(fp4check_reports STATIC
  baseline/baseline.cpp
  baseline/baseline_file.cpp
  finding_text.cpp
  json_report.cpp
  kernel_location.cpp
  merge/merged_kernel.cpp
  merge/merger.cpp
  merge/saved_accounts.cpp
  report_forms.cpp
  writers/bench_report.cpp
  writers/dispatch_text.cpp
  writers/html_report.cpp
  writers/junit_report.cpp
  writers/markdown_report.cpp
  writers/study_report.cpp
  writers/text_report.cpp)
target_link_libraries(fp4check_reports
  PUBLIC fp4check_fuzz fp4check_html fp4check_studies
  PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(fp4check_reports PUBLIC FP4CHECK_VERSION="${PROJECT_VERSION}")
target_compile_options(fp4check_reports PRIVATE -O1)  # Nothing here is hot, and its JSON is slow to optimise.
fp4check_build_in_batches(fp4check_reports)
