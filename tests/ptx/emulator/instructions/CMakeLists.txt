add_library(instruction_forms STATIC
  comparison.cpp float_forms.cpp integer_forms.cpp memory_forms.cpp modules.cpp operands.cpp patterns.cpp recording.cpp)
target_link_libraries(instruction_forms PRIVATE emulator_probe fp4check_options fmt::fmt Threads::Threads)
fp4check_build_in_batches(instruction_forms)
# The tables are long to optimise and run once.
set_source_files_properties(float_forms.cpp integer_forms.cpp memory_forms.cpp PROPERTIES COMPILE_OPTIONS -O0)

fp4check_add_test(instructions_test
  SOURCES async_units_test.cpp blackwell_test.cpp matrix_moves_test.cpp mma_test.cpp recorded_test.cpp warp_probe.cpp
  LIBRARIES instruction_forms emulator_probe)
# Only the toolkit's headers are used: its conversions run on the host.
target_include_directories(instructions_test SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

fp4check_add_test(hardware_gpu_test GPU
  SOURCES hardware_gpu_test.cpp
  LIBRARIES instruction_forms emulator_probe gpu_probe)
