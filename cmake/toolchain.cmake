# Languages, warnings and where built files go.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")  # As fast here, and quicker to build.
if(NOT CMAKE_BUILD_TYPE)
  string(APPEND CMAKE_CXX_FLAGS " -O2 -DNDEBUG")  # A check takes many times as long without.
endif()

get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(is_multi_config)
  message(FATAL_ERROR "fp4check cannot be built with ${CMAKE_GENERATOR}, which would move its programs away from their "
    "parts. Use Ninja or Unix Makefiles, or install fp4check and use find_package, which works with any generator.")
endif()

# The command finds its helpers and kernels at ../lib/fp4check, so a build tree can be moved as it is.
set(FP4CHECK_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(FP4CHECK_SUPPORT_DIR ${PROJECT_BINARY_DIR}/lib/fp4check)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(FP4CHECK_HAS_CUDA OFF)
if(FP4CHECK_CUDA)
  if(NOT CMAKE_CUDA_COMPILER)
    find_program(FP4CHECK_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
    if(FP4CHECK_NVCC)
      set(CMAKE_CUDA_COMPILER ${FP4CHECK_NVCC} CACHE FILEPATH "CUDA compiler" FORCE)
    endif()
  endif()
  if(CMAKE_CUDA_COMPILER)
    enable_language(CUDA)  # Before our architectures are set, so that a parent project still gets CMake's default.
    find_package(CUDAToolkit 12.8 QUIET)
    if(NOT CUDAToolkit_FOUND)
      message(FATAL_ERROR "fp4check needs the CUDA Toolkit 12.8 or later, and ${CMAKE_CUDA_COMPILER} is "
        "${CMAKE_CUDA_COMPILER_VERSION} or incomplete. Name another with -DCMAKE_CUDA_COMPILER in a new build folder, "
        "or build the CPU parts alone with -DFP4CHECK_CUDA=OFF.")
    endif()
    if(NOT CMAKE_BUILD_TYPE)
      string(APPEND CMAKE_CUDA_FLAGS " -O2 -DNDEBUG")
    endif()
    # Machine code for each, and PTX for the first so that any later GPU can run the kernels too.
    list(TRANSFORM FP4CHECK_ARCHITECTURES APPEND -real OUTPUT_VARIABLE CMAKE_CUDA_ARCHITECTURES)
    list(GET FP4CHECK_ARCHITECTURES 0 oldest_architecture)
    list(APPEND CMAKE_CUDA_ARCHITECTURES ${oldest_architecture}-virtual)
    # CMake before 3.25.2 does not know that nvcc has C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA_STANDARD 20)
    set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
    set(FP4CHECK_HAS_CUDA ON)
  else()
    message(STATUS "No CUDA Toolkit: building the CPU parts only")
  endif()
endif()

# Every target of the project links this.
add_library(fp4check_options INTERFACE)
target_include_directories(fp4check_options INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_options(fp4check_options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off>
  $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>)
if(FP4CHECK_WERROR)
  target_compile_options(fp4check_options INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-Werror>
    $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings -Xcompiler=-Werror>)
endif()

# Paths in the checkout are kept out of ccache's keys and out of __FILE__, so that every clone finds the same objects.
if(FP4CHECK_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  find_program(FP4CHECK_CCACHE_PROGRAM ccache)
  if(FP4CHECK_CCACHE_PROGRAM)
    # ccache refuses precompiled headers without this sloppiness.
    set(ccache_settings CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_SLOPPINESS=pch_defines,time_macros)
    set(CMAKE_CXX_COMPILER_LAUNCHER env ${ccache_settings} ${FP4CHECK_CCACHE_PROGRAM})
    # `nvcc -E` shows the code for one architecture alone, so its key is made from the source files themselves.
    set(CMAKE_CUDA_COMPILER_LAUNCHER env ${ccache_settings} CCACHE_DEPEND=1 ${FP4CHECK_CCACHE_PROGRAM})
    target_compile_options(fp4check_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-ffile-prefix-map=${PROJECT_SOURCE_DIR}=.>)
  endif()
endif()

# Compiles a target's files in batches, since most of the time that one takes to build or lint goes into the standard
# library's templates. So the names that its files keep to themselves must differ too.
function(fp4check_build_in_batches target)
  if(CMAKE_UNITY_BUILD OR NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
  endif()
endfunction()

# The files that match the patterns, relative to the current folder. Hidden ones, which editors leave, are not taken.
function(fp4check_glob result)
  string(REGEX REPLACE "[[*?]" "[\\0]" literal_folder "${CMAKE_CURRENT_SOURCE_DIR}")
  list(TRANSFORM ARGN PREPEND "${literal_folder}/")
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  list(FILTER files EXCLUDE REGEX "(^|/)\\.[^/]*$")
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# fp4check_add_sources(TARGET FOLDER... [EXCEPT FILE...])
# Builds the folders' .cpp files into the target, in batches. A new file there needs no edit to any CMakeLists.txt.
function(fp4check_add_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" EXCEPT)
  foreach(folder IN LISTS given_UNPARSED_ARGUMENTS)
    fp4check_glob(sources ${folder}/*.cpp)
    list(REMOVE_ITEM sources ${given_EXCEPT})
    target_sources(${target} PRIVATE ${sources})
  endforeach()
  fp4check_build_in_batches(${target})
endfunction()
