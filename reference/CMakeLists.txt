add_library(fp4check_reference STATIC)
fp4check_add_sources(fp4check_reference . bounds fast formats)
target_link_libraries(fp4check_reference
  PUBLIC fp4check_options fmt::fmt Threads::Threads
  PRIVATE Eigen3::Eigen hwy::hwy Boost::headers)
# Each includes itself.
set_source_files_properties(fast/block_kernels.cpp fast/row_kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Below this level, GCC vectorises no loop whose length it does not know.
set_property(SOURCE fast/operand_row.cpp APPEND PROPERTY COMPILE_OPTIONS -O3)

add_subdirectory(api)
