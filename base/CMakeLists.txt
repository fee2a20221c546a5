add_library(fp4check_base STATIC
  content_hash.cpp
  files.cpp
  json_text.cpp
  machine.cpp
  scratch_directory.cpp
  subprocess.cpp
  table_text.cpp
  text.cpp
  wording.cpp
  words.cpp)
target_link_libraries(fp4check_base
  PUBLIC fp4check_options fmt::fmt Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_include_directories(fp4check_base PRIVATE ${FP4CHECK_XXHASH_DIR})
fp4check_build_in_batches(fp4check_base)
