add_library(fp4check_studies STATIC
  bench.cpp conclusion.cpp error_tally.cpp feeding.cpp measure.cpp probes.cpp samples.cpp subject.cpp)
target_link_libraries(fp4check_studies PUBLIC fp4check_properties)
fp4check_build_in_batches(fp4check_studies)

add_executable(reference_speed reference_speed.cpp)
target_link_libraries(reference_speed PRIVATE fp4check_reference hwy::hwy)
set_target_properties(reference_speed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_BIN_DIR})

add_executable(harness_speed harness_speed.cpp)
target_link_libraries(harness_speed PRIVATE fp4check_properties)
set_target_properties(harness_speed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_BIN_DIR})
add_dependencies(harness_speed fp4check_worker fp4check_kernels)
