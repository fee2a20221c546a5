# A project that uses fp4check. The two tests of the buggy kernel fail, to show what a finding looks like.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)
enable_testing()

set(FP4CHECK_URL "" CACHE STRING "A git URL to build fp4check from, in place of an installed copy")
if(FP4CHECK_URL)
  include(FetchContent)
  FetchContent_Declare(fp4check GIT_REPOSITORY ${FP4CHECK_URL} GIT_TAG main)
  FetchContent_MakeAvailable(fp4check)
else()
  find_package(fp4check 0.1 REQUIRED)
endif()

# With CTest alone.
add_library(sound SHARED ../kernel.cpp)
target_link_libraries(sound PRIVATE fp4check::kernel)
fp4check_add_check(sound)

add_library(buggy MODULE ../buggy_kernel.cpp)
target_link_libraries(buggy PRIVATE fp4check::kernel)
fp4check_add_check(buggy ARGS --fail-fast)

target_compile_options(sound PRIVATE -O2)
target_compile_options(buggy PRIVATE -O2)

# From GoogleTest: one kernel as a target's file, and one as a source file that fp4check compiles.
find_package(GTest REQUIRED)
include(GoogleTest)
add_executable(kernel_test kernel_test.cpp)
target_link_libraries(kernel_test PRIVATE fp4check::testing GTest::gtest_main)
target_compile_definitions(kernel_test PRIVATE
  SOUND_KERNEL="$<TARGET_FILE:sound>" BUGGY_KERNEL="${PROJECT_SOURCE_DIR}/../buggy_kernel.cpp")
add_dependencies(kernel_test sound)
gtest_discover_tests(kernel_test)

# In an application.
add_executable(application application.cpp)
target_link_libraries(application PRIVATE fp4check::gemv_cpu fp4check::reference sound)
add_test(NAME application COMMAND application)
