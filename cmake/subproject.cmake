# Keeps a parent project's settings out of our build. All of this holds for our folders alone.

# Only what the parent links or checks with is built.
set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)

foreach(property IN ITEMS COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES LINK_OPTIONS)
  set_property(DIRECTORY PROPERTY ${property} "")
endforeach()

set(harmful_flags
  "-ffast-math|-Ofast|-ffinite-math-only|-funsafe-math-optimizations|--?use_fast_math|-Werror[^ ]*( all-warnings)?")
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
foreach(language IN ITEMS CXX CUDA)
  # The other flags stay, since they may choose a standard library or a sanitizer that the parent's kernels need.
  if(DEFINED CMAKE_${language}_FLAGS)
    string(REGEX REPLACE "(^| )(${harmful_flags})" "" CMAKE_${language}_FLAGS "${CMAKE_${language}_FLAGS}")
  endif()
  if(build_type)
    set(CMAKE_${language}_FLAGS_${build_type} "-O2 -DNDEBUG")
  endif()
  unset(CMAKE_${language}_CLANG_TIDY)
  set(CMAKE_${language}_VISIBILITY_PRESET default)
endforeach()

# These would rename or move the files that the command looks for, or change how they are put together.
set(CMAKE_${build_type}_POSTFIX "")
unset(CMAKE_LIBRARY_OUTPUT_DIRECTORY_${build_type})
unset(CMAKE_RUNTIME_OUTPUT_DIRECTORY_${build_type})
foreach(setting IN ITEMS BUILD_WITH_INSTALL_RPATH COMPILE_WARNING_AS_ERROR CUDA_SEPARABLE_COMPILATION
    INTERPROCEDURAL_OPTIMIZATION INTERPROCEDURAL_OPTIMIZATION_${build_type} SKIP_BUILD_RPATH UNITY_BUILD)
  set(CMAKE_${setting} OFF)
endforeach()
