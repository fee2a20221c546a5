add_library(fp4check_planted_suite OBJECT planted_suite.cpp)
target_link_libraries(fp4check_planted_suite PUBLIC fp4check_test_support GTest::gmock)
target_compile_options(fp4check_planted_suite PRIVATE -O1)

fp4check_add_test(properties_test
  SOURCES check_test.cpp contract_keys_test.cpp features_test.cpp few_shapes_test.cpp formats_test.cpp long_rows_test.cpp named_shapes_test.cpp plan_test.cpp
    planted_cpu_test.cpp
  LIBRARIES fp4check_planted_suite)

if(FP4CHECK_HAS_CUDA)
  fp4check_add_test(planted_gpu_test GPU SOURCES planted_gpu_test.cpp LIBRARIES fp4check_planted_suite)
endif()
