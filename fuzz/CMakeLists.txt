add_library(fp4check_fuzz STATIC
  corpus.cpp dispatch.cpp edges.cpp hints.cpp hunt.cpp input.cpp input_file.cpp investigator.cpp ledger.cpp marks.cpp
  mutator.cpp pool.cpp)
target_link_libraries(fp4check_fuzz PUBLIC fp4check_properties PRIVATE fp4check_toolchain nlohmann_json::nlohmann_json)
fp4check_build_in_batches(fp4check_fuzz)

add_executable(fuzz_guidance guidance.cpp)
target_link_libraries(fuzz_guidance PRIVATE fp4check_fuzz)
set_target_properties(fuzz_guidance PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_BIN_DIR})
add_dependencies(fuzz_guidance fp4check_worker)
