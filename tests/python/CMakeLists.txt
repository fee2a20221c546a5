# Each is one process, so that PyTorch is started once for its files. The package is the build's copy.
function(fp4check_add_package_test name)
  add_test(NAME ${name} COMMAND python3 -m pytest -q -p no:cacheprovider ${ARGN}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment PYTHONPATH=${FP4CHECK_SUPPORT_DIR}/python FP4CHECK_SUPPORT_DIR=${FP4CHECK_SUPPORT_DIR}
    FP4CHECK_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache ${FP4CHECK_PYTHON_CACHE})
  set_tests_properties(${name} PROPERTIES LABELS cpu TIMEOUT 600 COST 100 ENVIRONMENT "${environment}")
endfunction()

fp4check_add_package_test(python
  arrays_test.py assertion_test.py oracle_test.py ${PROJECT_SOURCE_DIR}/examples/torch_op_test.py)
fp4check_add_package_test(python_functions functions_test.py)
fp4check_add_pytest(tuning_test.py)
set_property(TEST tuning_test.py APPEND PROPERTY LABELS waits)
