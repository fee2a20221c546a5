add_library(fp4check_worker_library SHARED
  guarded_memory.cpp host_device.cpp host_timer.cpp launcher_loop.cpp serve.cpp)
target_link_libraries(fp4check_worker_library PRIVATE fp4check_protocol)
fp4check_build_in_batches(fp4check_worker_library)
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

add_library(fp4check_library_hooks OBJECT code_trace.cpp library_hooks.cpp)
target_link_libraries(fp4check_library_hooks PUBLIC fp4check_options fp4check_worker_library ${CMAKE_DL_LIBS})
target_link_options(fp4check_library_hooks INTERFACE LINKER:--export-dynamic-symbol=__sanitizer_cov_*)
# Code for an executable reaches a thread's variable without a call.
set_target_properties(fp4check_library_hooks PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(fp4check_library_hooks PRIVATE -fPIE)

add_executable(fp4check_worker native_main.cpp)
target_link_libraries(fp4check_worker PRIVATE fp4check_library_hooks)
set_target_properties(fp4check_worker PROPERTIES OUTPUT_NAME worker RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_SUPPORT_DIR})

if(FP4CHECK_HAS_CUDA)
  # It stands in for both the runtime and the driver, and has the driver's name for those who load that by name.
  add_library(fp4check_emulated_cuda SHARED emulated_device.cpp emulated_tensors.cpp)
  target_link_libraries(fp4check_emulated_cuda PRIVATE
    fp4check_emulated_runtime fp4check_emulated_refusals fp4check_worker_library fp4check_protocol ${CMAKE_DL_LIBS})
  file(CONFIGURE OUTPUT emulated.map CONTENT "{ global: cu*; _cu*; __cuda*; fp4check_emulate*; local: *; };")
  target_link_options(fp4check_emulated_cuda PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/emulated.map LINKER:-Bsymbolic)
  set_target_properties(fp4check_emulated_cuda PROPERTIES
    OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${FP4CHECK_SUPPORT_DIR}/emulated)
  fp4check_build_in_batches(fp4check_emulated_cuda)

  add_executable(fp4check_emulated_worker emulated_main.cpp missing_functions.cpp)
  target_link_libraries(fp4check_emulated_worker PRIVATE fp4check_emulated_cuda fp4check_library_hooks fp4check_protocol)
  # Its own path then comes before LD_LIBRARY_PATH, where containers put the real driver.
  target_link_options(fp4check_emulated_worker PRIVATE LINKER:--disable-new-dtags)
  set_target_properties(fp4check_emulated_worker PROPERTIES
    OUTPUT_NAME worker-emulated RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_SUPPORT_DIR})
  fp4check_build_in_batches(fp4check_emulated_worker)
  add_dependencies(fp4check_worker fp4check_emulated_worker)
endif()
