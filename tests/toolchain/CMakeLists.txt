fp4check_add_test(toolchain_test
  SOURCES kernel_build_test.cpp rewriter_test.cpp
  LIBRARIES fp4check_toolchain ${CMAKE_DL_LIBS})
add_dependencies(toolchain_test fp4check_nvcc_lowering)

if(FP4CHECK_HAS_CUDA)
  add_library(fp4check_lowering_forms STATIC lowering_forms.cpp lowering_frame.cpp)
  target_link_libraries(fp4check_lowering_forms PUBLIC fp4check_toolchain)
  target_include_directories(fp4check_lowering_forms SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(fp4check_lowering_forms PRIVATE -O1 -frounding-math)

  target_sources(toolchain_test PRIVATE nvcc_test.cpp)
  target_link_libraries(toolchain_test PRIVATE fp4check_lowering_forms)

  fp4check_add_test(lowering_gpu_test GPU
    SOURCES lowering_gpu_test.cpp
    LIBRARIES fp4check_lowering_forms CUDA::cudart_static)
endif()
