# The built-in kernels. Each is a shared library that fp4check loads as it would a user's.

set(kernel_dir ${FP4CHECK_SUPPORT_DIR}/kernels)
set(kernel_index "")
add_custom_target(fp4check_kernels)

# A library that exports its fp4check_* functions and nothing else, so that its CUDA runtime stays its own.
function(fp4check_add_plugin target path)
  cmake_path(GET path PARENT_PATH directory)
  cmake_path(GET path STEM name)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE fp4check_options)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${directory} LINK_DEPENDS ${exports})
  add_dependencies(fp4check_kernels ${target})
endfunction()

# The same code for applications. Its one export has the kernel's name in it, so that a program can hold several
# kernels, its own among them.
function(fp4check_add_linkable name)
  set(symbol fp4check_gemv_${name})
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: ${symbol}; local: *; };\n")
  add_library(${symbol} SHARED $<TARGET_OBJECTS:fp4check_kernel_${name}>)
  add_dependencies(${symbol} fp4check_kernel_${name})
  target_link_options(${symbol} PRIVATE LINKER:--defsym=${symbol}=fp4check_gemv LINKER:--version-script=${exports})
  set_target_properties(${symbol} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set_property(TARGET fp4check_kernels APPEND PROPERTY KERNEL_NAMES ${name})
endfunction()

# Makes a target's device code fit for the emulator too, which needs plain PTX with its source lines.
function(fp4check_embed_ptx target)
  get_target_property(architectures ${target} CUDA_ARCHITECTURES)
  list(APPEND architectures 90-virtual 100a-virtual)
  list(REMOVE_DUPLICATES architectures)
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${architectures}")
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo --no-compress>)
endfunction()

# The same objects without a CUDA runtime, whose functions then come from the emulator.
function(fp4check_add_emulated name)
  fp4check_embed_ptx(fp4check_kernel_${name})
  fp4check_add_plugin(fp4check_emulated_${name} ${kernel_dir}/emulated/${name}.so $<TARGET_OBJECTS:fp4check_kernel_${name}>)
  add_dependencies(fp4check_emulated_${name} fp4check_kernel_${name})
  set_target_properties(fp4check_emulated_${name} PROPERTIES CUDA_RUNTIME_LIBRARY None)
endfunction()

function(fp4check_add_kernel name device summary)
  if(NOT device MATCHES "^(cpu|cuda)$")
    message(FATAL_ERROR "Kernel ${name}: the device must be cpu or cuda, not ${device}")
  endif()
  if(device STREQUAL "cpu" OR FP4CHECK_HAS_CUDA)
    fp4check_add_plugin(fp4check_kernel_${name} ${kernel_dir}/${name}.so ${ARGN})
    fp4check_add_linkable(${name})
    if(device STREQUAL "cuda")
      fp4check_add_emulated(${name})
    endif()
    set(kernel_index "${kernel_index}${name}\t${device}\t${summary}\n" PARENT_SCOPE)
  endif()
endfunction()

fp4check_add_kernel(cpu cpu "plain fp32 loops on one core" cpu.cpp)
fp4check_add_kernel(strided cuda "a warp to a row at any strides, summed in fp32" strided.cu)
fp4check_add_kernel(table cuda "bytes looked up in shared memory, four rows to a warp" table.cu)
fp4check_add_kernel(vector cuda "32-byte loads with L2 hints, after a repack of awkward inputs" vector.cu)
fp4check_add_kernel(pipelined cuda "eight threads to a row, fed by three stages of cp.async" pipelined.cu)
fp4check_add_kernel(persistent cuda "a loader warp and mbarriers, in a grid sized from the device" persistent.cu)
fp4check_add_kernel(exact cuda "integer dot products rounded once: the reference's bits on every GPU" exact.cu)
fp4check_add_kernel(tokens cuda "FP4 weights as stored times 16-bit tokens, on tensor cores" tokens.cu)

file(GENERATE OUTPUT ${kernel_dir}/index.tsv CONTENT "${kernel_index}")

# What the kernels' speed is measured against.
if(FP4CHECK_HAS_CUDA)
  fp4check_add_plugin(fp4check_read_only ${FP4CHECK_SUPPORT_DIR}/read_only.so yardstick/read_only.cu)
endif()
