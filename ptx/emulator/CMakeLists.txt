add_library(fp4check_emulator STATIC)
fp4check_add_sources(fp4check_emulator . decode instructions machine races)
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

  set(refusals)
  foreach(header IN ITEMS cuda.h cuda_runtime_api.h)
    find_file(path_of_${header} ${header} PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH REQUIRED)
    file(READ ${path_of_${header}} text)
    string(REGEX MATCHALL "(CUDAAPI|CUDARTAPI) +cu[A-Za-z0-9_]+" declarations "${text}")
    list(TRANSFORM declarations REPLACE ".* (.*)" "REFUSED(\\1)")
    list(APPEND refusals ${declarations})
  endforeach()
  list(REMOVE_DUPLICATES refusals)
  list(JOIN refusals "\n" refusals)
  configure_file(runtime/refusals.cpp.in refusals.cpp @ONLY)
  add_library(fp4check_emulated_refusals OBJECT ${CMAKE_CURRENT_BINARY_DIR}/refusals.cpp)
  set_target_properties(fp4check_emulated_refusals PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)
endif()
