# The package is copied beside the worker library, where the command looks for it. That copy is whole, so a kernel
# can import fp4check, and so can anyone who puts its folder on PYTHONPATH.
file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS run_worker.py fp4check/*.py fp4check/py.typed)
foreach(file IN LISTS files)
  configure_file(${file} ${FP4CHECK_SUPPORT_DIR}/python/${file} COPYONLY)
endforeach()
