add_subdirectory(html)

add_library(fp4check_reports STATIC
  baseline.cpp
  baseline_file.cpp
  dispatch_report.cpp
  finding_text.cpp
  html_report.cpp
  hunt_record.cpp
  json_report.cpp
  junit_report.cpp
  markdown_report.cpp
  report_forms.cpp
  saved_accounts.cpp
  study_report.cpp
  text_report.cpp)
target_link_libraries(fp4check_reports PUBLIC fp4check_fuzz fp4check_html fp4check_studies nlohmann_json::nlohmann_json)
target_compile_definitions(fp4check_reports PUBLIC FP4CHECK_VERSION="${PROJECT_VERSION}")
target_compile_options(fp4check_reports PRIVATE -O1)  # Nothing here is hot, and its JSON is slow to optimise.
fp4check_build_in_batches(fp4check_reports)
