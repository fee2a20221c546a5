add_library(fp4check_properties STATIC)
fp4check_add_sources(fp4check_properties . cases cases/suites cases/values diagnosis large shrinking triage)
target_link_libraries(fp4check_properties PUBLIC fp4check_harness PRIVATE rapidcheck)
