find_package(GTest REQUIRED)
include(GoogleTest)

# fp4check_add_test(NAME SOURCES ... [LIBRARIES ...] [GPU])
# Builds tests/NAME in the build tree. ci/test runs the label `cpu` and ci/gpu the label `gpu`.
function(fp4check_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "GPU" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE fp4check_options GTest::gtest_main GTest::gmock ${test_LIBRARIES})
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)  # Tests are built more than they are run.
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  set(label cpu)
  if(test_GPU)
    set(label gpu)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES LABELS ${label} TIMEOUT 600)
endfunction()

add_subdirectory(reference)
add_subdirectory(kernels)
add_subdirectory(toolchain)
add_subdirectory(faults)
