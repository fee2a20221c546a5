# One process, so that PyTorch is started once for them all. The package is the build's copy.
add_test(NAME python
  COMMAND python3 -m pytest -q -p no:cacheprovider arrays_test.py assertion_test.py
    ${PROJECT_SOURCE_DIR}/examples/torch_op_test.py
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(python PROPERTIES LABELS cpu TIMEOUT 600 COST 100 ENVIRONMENT
  "PYTHONPATH=${FP4CHECK_SUPPORT_DIR}/python;FP4CHECK_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache;${FP4CHECK_PYTHON_CACHE}")
