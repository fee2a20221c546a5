cmake_minimum_required(VERSION 3.22)
project(fp4check VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Tells whether an NVFP4 block-scaled GEMV kernel is right")

option(FP4CHECK_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(FP4CHECK_CUDA "Build the GPU parts when the CUDA Toolkit is found" ON)
option(FP4CHECK_WERROR "Treat warnings as errors" OFF)
option(FP4CHECK_FUZZERS "Build the libFuzzer targets, which need Clang" OFF)
set(FP4CHECK_ARCHITECTURES "80;90;100a;120a" CACHE STRING "GPU architectures that the kernels are built for")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(reference)
add_subdirectory(kernels)
add_subdirectory(harness)
add_subdirectory(properties)
add_subdirectory(fuzz)
add_subdirectory(studies)
add_subdirectory(python)
add_subdirectory(cli)
add_subdirectory(examples)

include(cmake/install.cmake)

if(FP4CHECK_FUZZERS OR FP4CHECK_TESTS)
  add_subdirectory(fuzz/targets)
endif()

if(FP4CHECK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
