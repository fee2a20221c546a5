# <fp4check/reference.h>, for other projects and for the Python package.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(fp4check_reference_api SHARED reference.cpp)
target_link_libraries(fp4check_reference_api PRIVATE fp4check_reference)
target_link_options(fp4check_reference_api PRIVATE LINKER:--version-script=${exports})
set_target_properties(fp4check_reference_api PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${FP4CHECK_SUPPORT_DIR}
  LINK_DEPENDS ${exports})
