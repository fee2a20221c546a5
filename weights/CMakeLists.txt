add_library(fp4check_weights STATIC)
fp4check_add_sources(fp4check_weights .)
target_link_libraries(fp4check_weights
  PUBLIC fp4check_base fp4check_reference
  PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json)
