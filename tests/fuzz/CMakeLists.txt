fp4check_add_test(fuzz_test
  SOURCES dispatch_test.cpp mutator_test.cpp narrow_test.cpp
  LIBRARIES fp4check_fuzz fp4check_test_support)
target_compile_definitions(fuzz_test PRIVATE FP4CHECK_NARROW_DIR="${PROJECT_SOURCE_DIR}/tests/faults/narrow")
