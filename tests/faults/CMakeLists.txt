# Builds NAME.so in this folder of the build tree for each row of catalogue.tsv. The kernels of a device live in one
# library under lib/, and NAME.so is a copy of a stub that picks its kernel by its own file name.

set(catalogue ${CMAKE_CURRENT_SOURCE_DIR}/catalogue.tsv)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${catalogue})
set(planted_files)

function(fp4check_copy_stubs device folder)
  set(stub fp4check_stub_${device})
  file(STRINGS ${catalogue} rows REGEX "^[a-z0-9_]+\t${device}\t")
  foreach(row IN LISTS rows)
    string(REGEX MATCH "^[a-z0-9_]+" name "${row}")
    set(file ${folder}/${name}.so)
    add_custom_command(OUTPUT ${file} COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:${stub}> ${file} DEPENDS ${stub} VERBATIM)
    list(APPEND planted_files ${file})
  endforeach()
  set(planted_files ${planted_files} PARENT_SCOPE)
endfunction()

function(fp4check_plant device)
  set(kernels fp4check_planted_${device})
  set(stub fp4check_stub_${device})
  add_library(${kernels} SHARED ${ARGN})
  target_link_libraries(${kernels} PUBLIC fp4check_options)
  set_target_properties(${kernels} PROPERTIES CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)

  add_library(${stub} MODULE stub.cpp)
  target_link_libraries(${stub} PRIVATE ${kernels} ${CMAKE_DL_LIBS})
  target_compile_definitions(${stub} PRIVATE FP4CHECK_FIND_KERNEL=find_${device}_kernel)
  set_target_properties(${stub} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/lib")
  set_target_properties(${kernels} ${stub} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)
  fp4check_copy_stubs(${device} ${CMAKE_CURRENT_BINARY_DIR})
  set(planted_files ${planted_files} PARENT_SCOPE)
endfunction()

fp4check_plant(cpu
  arithmetic_faults.cpp
  call_faults.cpp
  cpu_gemv.cpp
  decoding_faults.cpp
  family/activation_faults.cpp
  family/epilogue_faults.cpp
  family/format_faults.cpp
  family/gemm.cpp
  family/sound_kernels.cpp
  family/token_faults.cpp
  layout_faults.cpp
  memory_faults.cpp
  shape_faults.cpp
  shortcut_faults.cpp
  sound_kernels.cpp)

if(FP4CHECK_HAS_CUDA)
  fp4check_plant(cuda cuda_kernels.cu family/token_kernels.cu)
  list(GET FP4CHECK_ARCHITECTURES 0 oldest_architecture)
  set_target_properties(fp4check_planted_cuda PROPERTIES CUDA_ARCHITECTURES "90-real;${oldest_architecture}-virtual")
  target_compile_options(fp4check_planted_cuda PRIVATE -lineinfo --no-compress)

  # Under emulated/, the same stubs find the same objects without a CUDA runtime.
  add_library(fp4check_planted_emulated SHARED $<TARGET_OBJECTS:fp4check_planted_cuda>)
  set_target_properties(fp4check_planted_emulated PROPERTIES
    OUTPUT_NAME fp4check_planted_cuda LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/emulated/lib
    CUDA_RUNTIME_LIBRARY None)
  add_dependencies(fp4check_planted_emulated fp4check_planted_cuda)
  fp4check_copy_stubs(cuda ${CMAKE_CURRENT_BINARY_DIR}/emulated)
  list(APPEND planted_files fp4check_planted_emulated)
endif()

foreach(kernel IN ITEMS chosen_faults several_faults)
  add_library(${kernel} MODULE ${kernel}.cpp)
  target_link_libraries(${kernel} PRIVATE fp4check_options)
  set_target_properties(${kernel} PROPERTIES PREFIX "")
endforeach()

add_custom_target(fp4check_planted ALL DEPENDS ${planted_files} chosen_faults several_faults)

# Its last column is a regular expression that the fault's diagnosis has to contain.
configure_file(catalogue.tsv catalogue.tsv COPYONLY)

# ci/score-reported builds these as a user would. This target holds them to the project's lint.
if(FP4CHECK_HAS_CUDA)
  file(GLOB reported CONFIGURE_DEPENDS reported/*.cu)
  add_library(fp4check_reported OBJECT EXCLUDE_FROM_ALL ${reported})
  target_link_libraries(fp4check_reported PRIVATE fp4check_options)
  set_target_properties(fp4check_reported PROPERTIES CUDA_ARCHITECTURES 90-virtual)
endif()
