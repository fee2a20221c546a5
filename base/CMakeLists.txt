add_library(fp4check_base STATIC)
fp4check_add_sources(fp4check_base .)
target_link_libraries(fp4check_base
  PUBLIC fp4check_options fmt::fmt Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_include_directories(fp4check_base PRIVATE ${FP4CHECK_XXHASH_DIR})
