# Installs other projects' libraries and licences beside ours, so that the installed tree needs none of their packages.

# Each shared one becomes a plain file under the name that the loader asks for, since a wheel holds no links.
function(fp4check_bundle_libraries destination)
  foreach(library IN LISTS ARGN)
    get_target_property(type ${library} TYPE)
    if(type STREQUAL "INTERFACE_LIBRARY")
      continue()
    endif()
    # The file has to tell whether it is shared, since some packages leave the type unknown.
    get_target_property(file ${library} LOCATION)
    file(REAL_PATH ${file} file)
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${file} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
    if(headers MATCHES "SONAME +([^\n]+)")
      install(FILES ${file} DESTINATION ${destination} RENAME ${CMAKE_MATCH_1} COMPONENT runtime)
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    endif()
  endforeach()
endfunction()

# For every dependency, since those that are not shared libraries are compiled in.
function(fp4check_bundle_licences destination)
  foreach(name package IN ZIP_LISTS FP4CHECK_DEPENDENCIES FP4CHECK_DEBIAN_PACKAGES)
    find_file(FP4CHECK_${name}_LICENCE NAMES copyright LICENSE LICENSE.txt LICENSE.rst LICENSE.MIT COPYING.MPL2
      PATHS /usr/share/doc/${package} /usr/share/licenses/${name} NO_DEFAULT_PATH)
    mark_as_advanced(FP4CHECK_${name}_LICENCE)
    if(NOT FP4CHECK_${name}_LICENCE)
      install(CODE "message(WARNING \"No licence text of ${name} was found. Before you pass this copy on, \"
        \"configure with -DFP4CHECK_${name}_LICENCE=FILE.\")" COMPONENT runtime)
      continue()
    endif()
    file(REAL_PATH ${FP4CHECK_${name}_LICENCE} licence)
    install(FILES ${licence} DESTINATION ${destination} RENAME ${name}.txt COMPONENT runtime)

    # Debian's texts point to the long licences and do not repeat them.
    file(READ ${licence} text)
    string(REGEX MATCHALL "/usr/share/common-licenses/[-.A-Za-z0-9]*[A-Za-z0-9]" cited "${text}")
    foreach(file IN LISTS cited)
      file(REAL_PATH ${file} file)
      install(FILES ${file} DESTINATION ${destination}/common-licenses COMPONENT runtime OPTIONAL)
    endforeach()
  endforeach()
endfunction()
