add_library(fp4check_properties STATIC
  cause.cpp check_result.cpp condition.cpp finding.cpp known_faults.cpp model_fitting.cpp run_loop.cpp
  breaches.cpp check.cpp coverage.cpp features.cpp infer.cpp lab.cpp outside.cpp placements.cpp plan.cpp
  prefetcher.cpp recipe.cpp reproduce.cpp resize.cpp shapes.cpp shrink.cpp shrink_shape.cpp shrink_values.cpp
  triage.cpp triggers.cpp values.cpp values_arithmetic.cpp values_echoes.cpp values_indexing.cpp
  combinations.cpp named_shapes.cpp values_long_rows.cpp
  diagnosis/addressing.cpp diagnosis/arithmetic.cpp diagnosis/blocks.cpp diagnosis/context.cpp diagnosis/decoding.cpp
  diagnosis/dependence.cpp diagnosis/diagnose.cpp diagnosis/endings.cpp diagnosis/outputs.cpp
  diagnosis/probe.cpp diagnosis/rounding.cpp diagnosis/weights.cpp)
target_link_libraries(fp4check_properties PUBLIC fp4check_harness PRIVATE rapidcheck)
fp4check_build_in_batches(fp4check_properties)
