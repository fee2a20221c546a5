# fp4check compiles an example itself when given its path. This target holds them to the project's warnings and lint.

add_library(fp4check_examples OBJECT EXCLUDE_FROM_ALL kernel.cpp buggy_kernel.cpp)
target_link_libraries(fp4check_examples PRIVATE fp4check_options)
if(FP4CHECK_HAS_CUDA)
  target_sources(fp4check_examples PRIVATE kernel.cu buggy_kernel.cu)
endif()
if(FP4CHECK_TESTS)
  find_package(GTest REQUIRED)
  target_sources(fp4check_examples PRIVATE consumer/application.cpp consumer/kernel_test.cpp)
  target_link_libraries(fp4check_examples PRIVATE fp4check::gemv_cpu fp4check::testing GTest::gtest)
  target_compile_definitions(fp4check_examples PRIVATE SOUND_KERNEL="" BUGGY_KERNEL="")
endif()
