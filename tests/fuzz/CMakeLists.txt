fp4check_add_test(fuzz_test
  SOURCES dispatch_test.cpp mutator_test.cpp narrow_test.cpp
  LIBRARIES fp4check_fuzz fp4check_test_support)
