# libFuzzer targets. ci/fuzz builds and runs them.

if(FP4CHECK_FUZZERS)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    message(FATAL_ERROR "FP4CHECK_FUZZERS needs Clang, not ${CMAKE_CXX_COMPILER_ID}; run ci/fuzz")
  endif()
  # The project's libraries hold much that no target calls, so the files that are named below are compiled anew.
  # No header is precompiled: Clang's holds the checkout's path, so ccache would serve no other clone.
  add_library(fp4check_fuzzed STATIC support.cpp)
  target_compile_options(fp4check_fuzzed PUBLIC
    -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  target_compile_definitions(fp4check_fuzzed PUBLIC _GLIBCXX_ASSERTIONS)  # ASan misses an index within the capacity.
  target_link_options(fp4check_fuzzed INTERFACE -fsanitize=fuzzer,address,undefined)
  add_custom_target(fp4check_fuzzers)
else()
  # Never built: it puts the targets' files in the compilation database, where ci/lint finds them.
  add_library(fp4check_fuzzed OBJECT EXCLUDE_FROM_ALL support.cpp)
endif()
target_link_libraries(fp4check_fuzzed PUBLIC
  fp4check_options Boost::headers Eigen3::Eigen fmt::fmt hwy::hwy nlohmann_json::nlohmann_json Threads::Threads
  tomlplusplus::tomlplusplus)

# fp4check_add_fuzzer(NAME FILE...)
# Builds NAME.cpp as fuzzers/NAME. FILE matches sources of the project that it needs, unless another target names them.
function(fp4check_add_fuzzer name)
  if(NOT FP4CHECK_FUZZERS)
    target_sources(fp4check_fuzzed PRIVATE ${name}.cpp)
    return()
  endif()
  list(TRANSFORM ARGN PREPEND ../../)
  fp4check_glob(sources ${ARGN})
  target_sources(fp4check_fuzzed PRIVATE ${sources})
  add_executable(${name}_fuzzer ${name}.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE fp4check_fuzzed)
  set_target_properties(${name}_fuzzer PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzzers)
  add_dependencies(fp4check_fuzzers ${name}_fuzzer)
  set_property(TARGET fp4check_fuzzers APPEND PROPERTY FUZZER_NAMES ${name})
endfunction()

fp4check_add_fuzzer(case_file harness/case_file.cpp harness/process/emulation.cpp base/machine.cpp harness/stored_json.cpp)
fp4check_add_fuzzer(compiler_words harness/build/architecture_flags.cpp harness/build/compiler_errors.cpp base/words.cpp)
fp4check_add_fuzzer(contract harness/contract/*.cpp)
fp4check_add_fuzzer(corpus_inputs fuzz/input_file.cpp)
fp4check_add_fuzzer(gemv reference/*.cpp reference/bounds/*.cpp reference/fast/*.cpp reference/formats/*.cpp)
fp4check_add_fuzzer(gguf weights/gguf.cpp)
fp4check_add_fuzzer(image harness/memory/*.cpp)
fp4check_add_fuzzer(npy weights/npy.cpp)
fp4check_add_fuzzer(ptx_lowering ptx/lowering/*.cpp)
fp4check_add_fuzzer(ptx_syntax ptx/syntax/*.cpp)
fp4check_add_fuzzer(safetensors base/files.cpp base/json_text.cpp weights/safetensors.cpp)
fp4check_add_fuzzer(sanitizer_output harness/process/sanitizer.cpp base/subprocess.cpp)
fp4check_add_fuzzer(text base/table_text.cpp base/text.cpp)

if(FP4CHECK_FUZZERS)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/fuzzers/names
    CONTENT "$<JOIN:$<TARGET_PROPERTY:fp4check_fuzzers,FUZZER_NAMES>,\n>\n")
endif()
