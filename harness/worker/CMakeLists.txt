add_library(fp4check_worker_library SHARED
  guarded_memory.cpp host_device.cpp host_timer.cpp launcher_loop.cpp serve.cpp)
target_link_libraries(fp4check_worker_library PRIVATE fp4check_protocol)
# Its CUDA runtime must stay hidden from the kernel's own, and from PyTorch's.
target_link_options(fp4check_worker_library PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(fp4check_worker_library PROPERTIES
  OUTPUT_NAME fp4check_worker
  LIBRARY_OUTPUT_DIRECTORY ${FP4CHECK_SUPPORT_DIR}
  CXX_VISIBILITY_PRESET hidden
  CUDA_VISIBILITY_PRESET hidden)
if(FP4CHECK_HAS_CUDA)
  target_sources(fp4check_worker_library PRIVATE
    activity.cpp cuda_device.cpp cuda_timer.cpp cuda_transfer.cu cupti.cpp launch_watch.cpp)
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit_dir)
  target_compile_definitions(fp4check_worker_library PRIVATE FP4CHECK_TOOLKIT_DIR="${toolkit_dir}")
  target_include_directories(fp4check_worker_library SYSTEM PRIVATE ${toolkit_dir}/extras/CUPTI/include)
  target_link_libraries(fp4check_worker_library PRIVATE CUDA::cudart_static)
else()
  target_sources(fp4check_worker_library PRIVATE no_cuda_device.cpp)
endif()

add_executable(fp4check_worker code_trace.cpp native_main.cpp)
target_link_libraries(fp4check_worker PRIVATE fp4check_options fp4check_worker_library ${CMAKE_DL_LIBS})
target_link_options(fp4check_worker PRIVATE LINKER:--export-dynamic-symbol=__sanitizer_cov_*)
set_target_properties(fp4check_worker PROPERTIES OUTPUT_NAME worker RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_SUPPORT_DIR})
