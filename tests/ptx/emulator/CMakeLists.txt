add_library(emulator_probe STATIC digests.cpp probe.cpp)
target_link_libraries(emulator_probe PUBLIC fp4check_base fp4check_emulator)
fp4check_add_test(machine_test SOURCES machine_test.cpp LIBRARIES emulator_probe)

if(NOT FP4CHECK_HAS_CUDA)
  return()
endif()

add_library(gpu_probe STATIC gpu_probe.cpp)
target_link_libraries(gpu_probe PUBLIC fp4check_options CUDA::cudart_static)
add_subdirectory(hopper)
add_subdirectory(instructions)

fp4check_add_test(emulated_kernels_test SOURCES kernels_test.cpp lost_poison_test.cpp production_test.cpp LIBRARIES fp4check_planted_suite)
fp4check_add_test(same_bits_gpu_test GPU SOURCES same_bits_gpu_test.cpp LIBRARIES fp4check_test_support)
fp4check_add_pytest(emulated_command_test.py)
fp4check_add_pytest(families_test.py)
fp4check_add_pytest(launch_order_test.py)
fp4check_add_pytest(other_architectures_test.py)
fp4check_add_pytest(tensor_faults_test.py)
set_tests_properties(families_test.py PROPERTIES COST 200 TIMEOUT 1800)

# Built as docs/emulation.md tells users to build a library.
foreach(source IN ITEMS independent/sound_bulk_mbarrier.cu independent/sound_cp_async_fork.cu
    independent/sound_dp4a_redux.cu independent/sound_grid_sync.cu independent/sound_split_k.cu library_idioms.cu
    lost_poison.cu production.cu)
  cmake_path(GET source STEM name)
  add_library(${name} MODULE ${source})
  target_link_libraries(${name} PRIVATE fp4check_options)
  target_compile_options(${name} PRIVATE -lineinfo --no-compress)
  set_target_properties(${name} PROPERTIES PREFIX "" CUDA_ARCHITECTURES 90-virtual CUDA_RUNTIME_LIBRARY None)
  add_dependencies(emulated_kernels_test ${name})
endforeach()
