# The package is copied beside the worker library, where the command looks for it. That copy is whole, so a kernel
# can import fp4check, and so can anyone who puts its folder on PYTHONPATH.
fp4check_glob(package_files fp4check/*.py fp4check/_adapter/*.py fp4check/py.typed run_worker.py)
foreach(file IN LISTS package_files)
  configure_file(${file} ${FP4CHECK_SUPPORT_DIR}/python/${file} COPYONLY)
endforeach()
add_dependencies(fp4check_worker fp4check_reference_api)  # The package loads it, also inside a worker.
