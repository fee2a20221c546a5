# The package is copied beside the worker library, where the command looks for it. That copy is whole, so a kernel
# can import fp4check, and so can anyone who puts its folder on PYTHONPATH.
set(package_files
  fp4check/__init__.py
  fp4check/__main__.py
  fp4check/_arrays.py
  fp4check/_assertion.py
  fp4check/_callables.py
  fp4check/_cases.py
  fp4check/_contest_modules.py
  fp4check/_contest_reference.py
  fp4check/_contest_utils.py
  fp4check/_extensions.py
  fp4check/_imports.py
  fp4check/_installation.py
  fp4check/_reference.py
  fp4check/_stand_in.py
  fp4check/_submission.py
  fp4check/_tensors.py
  fp4check/_toolchain.py
  fp4check/_tracebacks.py
  fp4check/_worker.py
  fp4check/py.typed
  run_worker.py)
foreach(file IN LISTS package_files)
  configure_file(${file} ${FP4CHECK_SUPPORT_DIR}/python/${file} COPYONLY)
endforeach()
add_dependencies(fp4check_worker fp4check_reference_api)  # The package loads it, also inside a worker.
