add_library(fp4check_emulator STATIC
  module.cpp unreached.cpp
  decode/block_order.cpp decode/builder.cpp decode/decoder.cpp decode/decoding.cpp decode/float_codes.cpp
  decode/layout.cpp decode/names.cpp
  instructions/atomics.cpp instructions/bits.cpp instructions/collectives.cpp instructions/comparisons.cpp
  instructions/control.cpp instructions/conversions.cpp instructions/copies.cpp instructions/floats.cpp
  instructions/halves.cpp instructions/integers.cpp instructions/matching.cpp instructions/mbarriers.cpp
  instructions/memory.cpp instructions/numbers.cpp instructions/special_registers.cpp instructions/system_calls.cpp
  instructions/table.cpp
  machine/access.cpp machine/async.cpp machine/block.cpp machine/global_memory.cpp machine/grid.cpp machine/order.cpp
  machine/shadow.cpp machine/warp.cpp machine/warp_meetings.cpp)
target_link_libraries(fp4check_emulator PUBLIC fp4check_ptx_syntax fmt::fmt Threads::Threads)
fp4check_build_in_batches(fp4check_emulator)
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
  add_library(fp4check_emulated_runtime OBJECT
    runtime/api.cpp runtime/api_launch.cpp runtime/api_memory.cpp runtime/api_streams.cpp runtime/fatbin.cpp
    runtime/programs.cpp runtime/streams.cpp)
  target_link_libraries(fp4check_emulated_runtime PUBLIC fp4check_emulator)
  fp4check_build_in_batches(fp4check_emulated_runtime)
  target_include_directories(fp4check_emulated_runtime SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_options(fp4check_emulated_runtime INTERFACE
    LINKER:--export-dynamic-symbol=cuda*,--export-dynamic-symbol=__cuda*)
endif()
