# The fp4check:: targets. They have the same names in a subproject as in the installed package.

function(fp4check_publish target name)
  add_library(fp4check::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
endfunction()

add_executable(fp4check::fp4check ALIAS fp4check)

add_library(fp4check_kernel INTERFACE)
target_include_directories(fp4check_kernel INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>"
  $<INSTALL_INTERFACE:include>)
fp4check_publish(fp4check_kernel kernel)

set_property(TARGET fp4check_reference_api APPEND PROPERTY INTERFACE_LINK_LIBRARIES fp4check_kernel)
fp4check_publish(fp4check_reference_api reference)

add_library(fp4check_testing INTERFACE)
target_link_libraries(fp4check_testing INTERFACE fp4check_kernel)
target_compile_features(fp4check_testing INTERFACE cxx_std_17)
target_compile_definitions(fp4check_testing INTERFACE FP4CHECK_COMMAND="$<TARGET_FILE:fp4check::fp4check>")
add_dependencies(fp4check_testing fp4check)
fp4check_publish(fp4check_testing testing)

get_target_property(kernel_names fp4check_kernels KERNEL_NAMES)
list(TRANSFORM kernel_names PREPEND fp4check_gemv_ OUTPUT_VARIABLE FP4CHECK_GEMV_LIBRARIES)
set(declarations "")
foreach(name IN LISTS kernel_names)
  set_property(TARGET fp4check_gemv_${name} APPEND PROPERTY INTERFACE_LINK_LIBRARIES fp4check_kernel)
  fp4check_publish(fp4check_gemv_${name} gemv_${name})
  string(APPEND declarations "int fp4check_gemv_${name}(const fp4check_gemv_args* args);\n")
endforeach()
configure_file(kernels/gemv.h.in include/fp4check/gemv.h @ONLY)
