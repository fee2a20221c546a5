add_library(fp4check_reference STATIC
  code_matrix.cpp
  error_bound.cpp
  fast_gemv.cpp
  formats/rounding.cpp
  plain_gemv.cpp
  problem.cpp
  quantiser.cpp
  rms_limit.cpp
  row_kernels.cpp
  seal.cpp)
target_link_libraries(fp4check_reference
  PUBLIC fp4check_options fmt::fmt Threads::Threads
  PRIVATE Eigen3::Eigen hwy::hwy )
fp4check_build_in_batches(fp4check_reference)
set_source_files_properties(row_kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # It includes itself.

add_subdirectory(api)
