add_subdirectory(html)

add_library(fp4check_reports STATIC)
fp4check_add_sources(fp4check_reports . baseline merge writers)
target_link_libraries(fp4check_reports
  PUBLIC fp4check_fuzz fp4check_html fp4check_studies
  PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(fp4check_reports PUBLIC FP4CHECK_VERSION="${PROJECT_VERSION}")
target_compile_options(fp4check_reports PRIVATE -O1)  # Nothing here is hot, and its JSON is slow to optimise.
