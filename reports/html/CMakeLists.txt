add_library(fp4check_html STATIC)
fp4check_add_sources(fp4check_html .)
target_link_libraries(fp4check_html PUBLIC fp4check_harness)
