# Finds the libraries, and names all that are missing at once. ci/setup installs them on Debian and Ubuntu.

set(FP4CHECK_DEPENDENCIES Boost CLI11 Eigen3 fmt hwy nlohmann_json rapidcheck tomlplusplus xxhash)
set(FP4CHECK_DEBIAN_PACKAGES
  libboost-dev libcli11-dev libeigen3-dev libfmt-dev libhwy-dev nlohmann-json3-dev librapidcheck-dev libtomlplusplus-dev
  libxxhash-dev)

find_package(Threads REQUIRED)

set(missing_names "")
set(missing_packages "")
foreach(name package IN ZIP_LISTS FP4CHECK_DEPENDENCIES FP4CHECK_DEBIAN_PACKAGES)
  if(name STREQUAL "xxhash")  # Debian ships no CMake package for it.
    find_path(FP4CHECK_XXHASH_DIR xxhash.h)
    set(xxhash_FOUND ${FP4CHECK_XXHASH_DIR})
  else()
    find_package(${name} QUIET NO_MODULE)
  endif()
  if(NOT ${name}_FOUND)
    list(APPEND missing_names ${name})
    string(APPEND missing_packages " ${package}")
  endif()
endforeach()

if(missing_names)
  list(JOIN missing_names ", " missing_names)
  message(FATAL_ERROR "fp4check needs libraries that were not found: ${missing_names}. On Debian or Ubuntu, run:\n"
    "  sudo apt-get install${missing_packages}\n"
    "If they are in a folder of your own, add it to CMAKE_PREFIX_PATH.")
endif()
