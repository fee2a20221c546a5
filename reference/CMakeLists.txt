add_library(fp4check_reference STATIC
  fast_gemv.cpp
  files.cpp
  error_bound.cpp formats.cpp
  plain_gemv.cpp
  problem.cpp
  quantiser.cpp
  row_kernels.cpp
  safetensors.cpp)
target_link_libraries(fp4check_reference
  PUBLIC fp4check_options fmt::fmt Threads::Threads
  PRIVATE Eigen3::Eigen hwy::hwy nlohmann_json::nlohmann_json)
