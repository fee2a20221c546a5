add_library(fp4check_ptx_syntax STATIC
  syntax/instruction_text.cpp syntax/lexer.cpp syntax/parser.cpp syntax/source_map.cpp syntax/types.cpp)
target_link_libraries(fp4check_ptx_syntax PUBLIC fp4check_options)
fp4check_build_in_batches(fp4check_ptx_syntax)

add_library(fp4check_ptx_lowering STATIC
  lowering/arithmetic.cpp lowering/conversions.cpp lowering/lowering.cpp lowering/memory.cpp)
target_link_libraries(fp4check_ptx_lowering PUBLIC fp4check_ptx_syntax fmt::fmt)
fp4check_build_in_batches(fp4check_ptx_lowering)

add_subdirectory(emulator)
