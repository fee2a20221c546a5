add_library(fp4check_html STATIC
  figures.cpp page.cpp plot.cpp study_page.cpp study_plots.cpp study_points.cpp study_tables.cpp)
target_link_libraries(fp4check_html PUBLIC fp4check_harness)
fp4check_build_in_batches(fp4check_html)
