add_library(fp4check_fuzz STATIC)
fp4check_add_sources(fp4check_fuzz . EXCEPT guidance.cpp)
target_link_libraries(fp4check_fuzz PUBLIC fp4check_properties PRIVATE fp4check_toolchain nlohmann_json::nlohmann_json)

add_executable(fuzz_guidance guidance.cpp)
target_link_libraries(fuzz_guidance PRIVATE fp4check_fuzz)
set_target_properties(fuzz_guidance PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_BIN_DIR})
add_dependencies(fuzz_guidance fp4check_worker)
