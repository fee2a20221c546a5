fp4check_add_test(harness_test
  SOURCES inputs_test.cpp memory_test.cpp sanitizer_test.cpp shape_list_test.cpp traits_test.cpp
  LIBRARIES fp4check_test_support nlohmann_json::nlohmann_json rapidcheck)

add_library(stand_in_gpu SHARED stand_in_gpu.cpp ${PROJECT_SOURCE_DIR}/harness/worker/host_device.cpp)
target_link_libraries(stand_in_gpu PRIVATE fp4check_options fmt::fmt)
set_target_properties(stand_in_gpu PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
fp4check_add_pytest(processes_test.py)
set_property(TEST processes_test.py APPEND PROPERTY LABELS waits)
