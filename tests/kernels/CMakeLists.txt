if(FP4CHECK_HAS_CUDA)
  fp4check_add_test(kernels_gpu_test GPU SOURCES kernels_gpu_test.cpp LIBRARIES fp4check_test_support)
endif()
