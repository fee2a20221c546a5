# The adapter is copied beside the worker library, where the command looks for it.
set(adapter_files
  run_worker.py
  fp4check/__init__.py
  fp4check/_contest_modules.py
  fp4check/_submission.py
  fp4check/_tensors.py
  fp4check/_toolchain.py
  fp4check/_worker.py)
foreach(file IN LISTS adapter_files)
  configure_file(${file} ${FP4CHECK_SUPPORT_DIR}/python/${file} COPYONLY)
endforeach()
