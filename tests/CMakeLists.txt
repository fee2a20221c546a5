find_package(GTest REQUIRED)
include(GoogleTest)

# All test programs share one precompiled header, and so these flags. Tests are built more than they are run.
add_library(fp4check_test_options INTERFACE)
target_link_libraries(fp4check_test_options INTERFACE fp4check_options fmt::fmt GTest::gmock)
target_compile_options(fp4check_test_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-O1 -fPIC>)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(fp4check_test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(fp4check_test_headers PRIVATE fp4check_test_options)
target_precompile_headers(fp4check_test_headers PRIVATE <chrono> <filesystem> <fmt/format.h> <gmock/gmock.h>)

add_library(fp4check_test_checkout STATIC support/checkout.cpp)
target_link_libraries(fp4check_test_checkout PRIVATE fp4check_options)
target_compile_definitions(fp4check_test_checkout PRIVATE FP4CHECK_CHECKOUT="${PROJECT_SOURCE_DIR}")

# Large sizes take seconds for each kernel, and most tests are about something else. Those about them unset this.
set(FP4CHECK_QUICK FP4CHECK_SKIP_LARGE=1)

# fp4check_add_test(NAME SOURCES ... [LIBRARIES ...] [GPU])
# Builds tests/NAME in the build tree. ci/test runs the label `cpu`, and ci/gpu each NAME that ends in _gpu_test.
function(fp4check_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "GPU" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE fp4check_test_options fp4check_test_checkout GTest::gtest_main ${test_LIBRARIES})
  target_precompile_headers(${name} REUSE_FROM fp4check_test_headers)
  fp4check_build_in_batches(${name})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  set(label cpu)
  if(test_GPU)
    set(label gpu)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES LABELS ${label} TIMEOUT 600
    ENVIRONMENT ${FP4CHECK_QUICK})
endfunction()

# Keeps bytecode out of the source tree. With none kept at all, each start of PyTorch would take three times as long,
# and many containers switch it off.
set(FP4CHECK_PYTHON_CACHE PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/pycache PYTHONDONTWRITEBYTECODE=)

# A pytest file that needs no GPU. It runs under the python3 on PATH, which ci/test provides. Its cost makes it start
# before the C++ tests, which are short and fill the gaps at the end.
function(fp4check_add_pytest file)
  add_test(NAME ${file} COMMAND python3 -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_tests_properties(${file} PROPERTIES
    LABELS cpu TIMEOUT 600 COST 100 ENVIRONMENT "FP4CHECK_SUPPORT_DIR=${FP4CHECK_SUPPORT_DIR};${FP4CHECK_PYTHON_CACHE};${FP4CHECK_QUICK}")
endfunction()

add_library(fp4check_test_support STATIC support/kernels.cpp)
target_link_libraries(fp4check_test_support PUBLIC fp4check_properties)
add_dependencies(fp4check_test_support fp4check_worker fp4check_kernels fp4check_planted)

foreach(folder IN ITEMS faults fuzz harness kernels package properties ptx/emulator python reference score studies toolchain)
  add_subdirectory(${folder})
endforeach()

fp4check_add_test(html_test SOURCES cli/html_test.cpp LIBRARIES fp4check_html)
fp4check_add_pytest(ci/gpu_script_test.py)
fp4check_add_pytest(ci/rooms_test.py)
fp4check_add_pytest(ci/tidy_test.py)
fp4check_add_pytest(cli/command_test.py)
fp4check_add_pytest(cli/family_test.py)
fp4check_add_pytest(cli/files_test.py)
fp4check_add_pytest(cli/extension_test.py)
fp4check_add_pytest(cli/fuzz_test.py)
fp4check_add_pytest(cli/gate_test.py)
fp4check_add_pytest(cli/judged_weights_test.py)
fp4check_add_pytest(cli/large_test.py)
fp4check_add_pytest(cli/manual_test.py)
fp4check_add_pytest(cli/saved_cases_test.py)
fp4check_add_pytest(cli/study_test.py)
fp4check_add_pytest(cli/study_page_test.py)
fp4check_add_pytest(cli/submission_test.py)
fp4check_add_pytest(cli/verdict_test.py)
fp4check_add_pytest(stored/stored_test.py)
if(FP4CHECK_HAS_CUDA)
  fp4check_add_pytest(python/emulated_test.py)
  fp4check_add_pytest(python/tensor_cores_test.py)
  fp4check_add_pytest(toolchain/python_toolchain_test.py)
endif()
