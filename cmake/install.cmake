# The component `runtime` is bin/fp4check and lib/fp4check. `development` adds what find_package gives.
# The folders' names are fixed, since the command finds its parts relative to itself.

include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/bundle.cmake)

set(support lib/fp4check)
set(helpers fp4check_nvcc_lowering fp4check_worker fp4check_worker_library)
if(FP4CHECK_HAS_CUDA)
  list(APPEND helpers fp4check_emulated_worker)
endif()
add_dependencies(fp4check ${FP4CHECK_GEMV_LIBRARIES})  # ./run builds the command alone, and that must be enough to install.
set_target_properties(fp4check PROPERTIES INSTALL_RPATH "$ORIGIN/../${support}")
set_target_properties(${helpers} fp4check_reference_api PROPERTIES INSTALL_RPATH "$ORIGIN")

install(TARGETS fp4check EXPORT fp4check DESTINATION bin COMPONENT runtime)
install(TARGETS fp4check_reference_api EXPORT fp4check DESTINATION ${support} COMPONENT runtime)
install(TARGETS ${helpers} DESTINATION ${support} COMPONENT runtime)
if(FP4CHECK_HAS_CUDA)
  set_target_properties(fp4check_emulated_worker PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/emulated")
  set_target_properties(fp4check_emulated_cuda PROPERTIES INSTALL_RPATH "$ORIGIN/..")
  install(TARGETS fp4check_emulated_cuda DESTINATION ${support}/emulated COMPONENT runtime)
endif()
get_target_property(plugins fp4check_kernels MANUALLY_ADDED_DEPENDENCIES)
foreach(plugin IN LISTS plugins)
  get_target_property(directory ${plugin} LIBRARY_OUTPUT_DIRECTORY)
  cmake_path(RELATIVE_PATH directory BASE_DIRECTORY ${PROJECT_BINARY_DIR})
  install(TARGETS ${plugin} DESTINATION ${directory} COMPONENT runtime)
endforeach()
install(FILES ${FP4CHECK_SUPPORT_DIR}/kernels/index.tsv DESTINATION ${support}/kernels COMPONENT runtime)
install(FILES ${FP4CHECK_SUPPORT_DIR}/lowering-version DESTINATION ${support} COMPONENT runtime)
install(DIRECTORY ${FP4CHECK_SUPPORT_DIR}/include ${FP4CHECK_SUPPORT_DIR}/python
  DESTINATION ${support} COMPONENT runtime PATTERN __pycache__ EXCLUDE)

fp4check_bundle_libraries(${support} fmt::fmt hwy::hwy rapidcheck tomlplusplus::tomlplusplus)
fp4check_bundle_licences(${support}/licences)

set(package lib/cmake/fp4check)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ ${PROJECT_BINARY_DIR}/include/ DESTINATION include COMPONENT development)
install(TARGETS fp4check_kernel fp4check_testing ${FP4CHECK_GEMV_LIBRARIES}
  EXPORT fp4check DESTINATION lib COMPONENT development)
install(EXPORT fp4check NAMESPACE fp4check:: FILE targets.cmake DESTINATION ${package} COMPONENT development)
# The public names are never taken back, so any later version will do.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/fp4check-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/add_check.cmake cmake/fp4check-config.cmake ${PROJECT_BINARY_DIR}/package/fp4check-config-version.cmake
  DESTINATION ${package} COMPONENT development)
