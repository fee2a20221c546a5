fp4check_add_test(harness_test
  SOURCES inputs_test.cpp memory_test.cpp sanitizer_test.cpp shape_list_test.cpp
  LIBRARIES fp4check_test_support rapidcheck)
target_compile_definitions(harness_test PRIVATE FP4CHECK_EXAMPLES_DIR="${PROJECT_SOURCE_DIR}/examples")
