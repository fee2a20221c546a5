add_library(fp4check_toolchain STATIC)
fp4check_add_sources(fp4check_toolchain . EXCEPT kernel_source.cpp nvcc_lowering_main.cpp)
target_link_libraries(fp4check_toolchain PUBLIC fp4check_base fp4check_ptx_lowering)

add_executable(fp4check_nvcc_lowering nvcc_lowering_main.cpp)
target_link_libraries(fp4check_nvcc_lowering PRIVATE fp4check_toolchain)
set_target_properties(fp4check_nvcc_lowering PROPERTIES
  OUTPUT_NAME nvcc-lowering
  RUNTIME_OUTPUT_DIRECTORY ${FP4CHECK_SUPPORT_DIR})

configure_file(${PROJECT_SOURCE_DIR}/include/fp4check/kernel.h ${FP4CHECK_SUPPORT_DIR}/include/fp4check/kernel.h COPYONLY)

# Triton's cache is keyed by a hash of the files that decide which code a user's source becomes, so nothing in it
# outlives a change to a rewrite.
fp4check_glob(lowering_sources architecture_flags.cpp nvcc_driver.cpp ../../ptx/lowering/*.?pp ../../ptx/syntax/*.?pp)
set(lowering_hashes "")
foreach(source IN LISTS lowering_sources)
  file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/${source} hash)
  string(APPEND lowering_hashes ${hash})
endforeach()
string(SHA256 lowering_version ${lowering_hashes})
string(SUBSTRING ${lowering_version} 0 16 lowering_version)
file(CONFIGURE OUTPUT ${FP4CHECK_SUPPORT_DIR}/lowering-version CONTENT "${lowering_version}\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lowering_sources})
