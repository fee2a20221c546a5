fp4check_add_test(reference_test
  SOURCES error_bound_test.cpp files_test.cpp formats_test.cpp gemv_test.cpp safetensors_test.cpp
  LIBRARIES fp4check_reference hwy::hwy rapidcheck)

if(FP4CHECK_HAS_CUDA)
  # Only the toolkit's headers are used: its conversions run on the host.
  target_sources(reference_test PRIVATE toolkit_test.cpp)
  target_include_directories(reference_test SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
