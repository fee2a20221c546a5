add_library(fp4check_studies STATIC)
fp4check_add_sources(fp4check_studies . EXCEPT emulator_speed.cpp harness_speed.cpp reference_speed.cpp)
target_link_libraries(fp4check_studies PUBLIC fp4check_properties)

add_executable(reference_speed reference_speed.cpp)
target_link_libraries(reference_speed PRIVATE fp4check_reference hwy::hwy)
set_target_properties(reference_speed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_BIN_DIR})

foreach(benchmark IN ITEMS emulator_speed harness_speed)
  add_executable(${benchmark} ${benchmark}.cpp)
  target_link_libraries(${benchmark} PRIVATE fp4check_properties)
  set_target_properties(${benchmark} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_BIN_DIR})
  add_dependencies(${benchmark} fp4check_worker fp4check_kernels)
endforeach()
