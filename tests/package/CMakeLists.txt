fp4check_add_test(package_test SOURCES package_test.cpp LIBRARIES fp4check::testing ${FP4CHECK_GEMV_LIBRARIES} ${CMAKE_DL_LIBS})
target_compile_definitions(package_test PRIVATE FP4CHECK_HAS_CUDA=$<BOOL:${FP4CHECK_HAS_CUDA}>)

fp4check_add_pytest(configure_test.py)

add_test(NAME installed_package COMMAND ${PROJECT_SOURCE_DIR}/ci/consumers installed ${PROJECT_BINARY_DIR})
set_tests_properties(installed_package PROPERTIES LABELS cpu TIMEOUT 600 COST 100)
