add_library(fp4check_reference STATIC
  formats.cpp)
target_link_libraries(fp4check_reference
  PUBLIC fp4check_options fmt::fmt Threads::Threads
  PRIVATE Eigen3::Eigen hwy::hwy nlohmann_json::nlohmann_json)
