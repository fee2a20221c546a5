add_library(fp4check_emulator STATIC)
fp4check_add_sources(fp4check_emulator . decode instructions machine)
target_link_libraries(fp4check_emulator PUBLIC fp4check_ptx_syntax fmt::fmt Threads::Threads)
# A row of registers is read as whatever type an instruction names, and each loop over its lanes should become vector
# code. Nothing reads errno or the floating-point flags.
target_compile_options(fp4check_emulator PRIVATE
  -fopenmp-simd -fno-strict-aliasing -fno-math-errno -fno-trapping-math -fno-semantic-interposition
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(fp4check_emulator PRIVATE -march=x86-64-v3)
endif()

if(FP4CHECK_HAS_CUDA)
  # Objects, since nothing in the program that holds them calls most of them.
  add_library(fp4check_emulated_runtime OBJECT)
  fp4check_add_sources(fp4check_emulated_runtime runtime)
  target_link_libraries(fp4check_emulated_runtime PUBLIC fp4check_emulator)
  target_compile_options(fp4check_emulated_runtime PRIVATE -fopenmp-simd)  # For the machine's headers.
  target_include_directories(fp4check_emulated_runtime SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_options(fp4check_emulated_runtime INTERFACE
    LINKER:--export-dynamic-symbol=cuda*,--export-dynamic-symbol=__cuda*)
endif()
