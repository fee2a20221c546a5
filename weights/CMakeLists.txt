add_library(fp4check_weights STATIC
  checkpoint.cpp
  float_matrix.cpp
  model_files.cpp
  npy.cpp
  safetensors.cpp
  tensor_roles.cpp
  weights.cpp)
target_link_libraries(fp4check_weights
  PUBLIC fp4check_base fp4check_reference
  PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json)
fp4check_build_in_batches(fp4check_weights)
