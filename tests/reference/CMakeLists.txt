fp4check_add_test(reference_test
  SOURCES api_test.cpp code_matrix_test.cpp error_bound_test.cpp family_bound_test.cpp files_test.cpp formats_test.cpp gemv_test.cpp safetensors_test.cpp
  LIBRARIES fp4check_weights fp4check_reference_api hwy::hwy rapidcheck)

add_executable(weights_probe weights_probe.cpp)
target_link_libraries(weights_probe PRIVATE fp4check_weights)
set_target_properties(weights_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
fp4check_add_pytest(producers_test.py)
fp4check_add_pytest(family_producers_test.py)
set_tests_properties(producers_test.py family_producers_test.py
  PROPERTIES SKIP_REGULAR_EXPRESSION "^[\n]*1 skipped")  # Python 3.10
fp4check_add_pytest(weights_test.py)

if(FP4CHECK_HAS_CUDA)
  # Only the toolkit's headers are used: its conversions run on the host.
  target_sources(reference_test PRIVATE toolkit_test.cpp)
  target_include_directories(reference_test SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
