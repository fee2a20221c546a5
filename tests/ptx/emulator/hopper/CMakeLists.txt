add_library(hopper_probes STATIC copy_probes.cpp matrix_probes.cpp)
target_link_libraries(hopper_probes PRIVATE emulator_probe fp4check_options fmt::fmt)
fp4check_build_in_batches(hopper_probes)

fp4check_add_test(hopper_probes_test SOURCES probes_test.cpp LIBRARIES hopper_probes emulator_probe)
target_compile_definitions(hopper_probes_test PRIVATE FP4CHECK_PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")

fp4check_add_test(hopper_gpu_test GPU SOURCES hopper_gpu_test.cpp LIBRARIES hopper_probes emulator_probe gpu_probe)
