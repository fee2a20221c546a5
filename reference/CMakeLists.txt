add_library(fp4check_reference STATIC)
fp4check_add_sources(fp4check_reference . bounds fast formats)
target_link_libraries(fp4check_reference
  PUBLIC fp4check_options fmt::fmt Threads::Threads
  PRIVATE Eigen3::Eigen hwy::hwy Boost::headers)
set_source_files_properties(fast/row_kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # It includes itself.

add_subdirectory(api)
