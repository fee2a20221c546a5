# In the order of --help. For each, commands/NAME.cpp defines NAME_command(), as cli/command.hpp describes.
set(commands check replay infer fuzz merge study bench list)

list(TRANSFORM commands APPEND _command OUTPUT_VARIABLE command_makers)
list(JOIN command_makers "," command_makers)

# The files that include CLI11 come first, so that one batch compiles it.
add_executable(fp4check main.cpp shared_flags.cpp)
fp4check_add_sources(fp4check commands .)
target_compile_definitions(fp4check PRIVATE FP4CHECK_COMMANDS=${command_makers})
target_link_libraries(fp4check PRIVATE fp4check_reports CLI11::CLI11)
set_target_properties(fp4check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_BIN_DIR})
add_dependencies(fp4check fp4check_worker fp4check_kernels fp4check_nvcc_lowering)
target_compile_options(fp4check PRIVATE -O1)  # Nothing here is hot, and CLI11 is slow to optimise.
