# triga_check_layers(TARGET [MODULE...])
#
# Makes the build of TARGET fail if a file of the calling folder includes a header of any folder
# but its own, those of the modules, and what those use.
function(triga_check_layers target)
  cmake_path(IS_PREFIX TRIGA_SOURCES ${CMAKE_CURRENT_SOURCE_DIR} is_in_library)
  if(NOT is_in_library)
    return()
  endif()
  set(list ${CMAKE_CURRENT_BINARY_DIR}/${target}.layers)
  set_target_properties(${target} PROPERTIES TRIGA_USES "${ARGN}" TRIGA_LAYERS ${list})
  set_property(GLOBAL APPEND PROPERTY TRIGA_LAYERED ${target})

  file(GLOB files CONFIGURE_DEPENDS *.cc *.h)
  add_custom_command(OUTPUT ${list}.checked VERBATIM
    COMMAND ${CMAKE_COMMAND} -DSOURCES=${TRIGA_SOURCES} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}
      -DALLOWED=${list} -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckIncludes.cmake
    COMMAND ${CMAKE_COMMAND} -E touch ${list}.checked
    DEPENDS ${files} ${list} COMMENT "Checking what ${target} includes")
  target_sources(${target} PRIVATE ${list}.checked)
endfunction()

# Writes the folders that each target may use, once all of them are known.
function(triga_list_layers)
  get_property(targets GLOBAL PROPERTY TRIGA_LAYERED)
  foreach(target ${targets})
    set(folders "")
    set(waiting ${target})
    while(waiting)
      list(POP_FRONT waiting module)
      get_property(folder TARGET ${module} PROPERTY SOURCE_DIR)
      get_property(uses TARGET ${module} PROPERTY TRIGA_USES)
      if(NOT folder IN_LIST folders)
        list(APPEND folders ${folder})
        list(APPEND waiting ${uses})
      elseif(module STREQUAL target)
        message(FATAL_ERROR "${folder} uses itself, by way of other folders")
      endif()
    endwhile()
    get_property(list TARGET ${target} PROPERTY TRIGA_LAYERS)
    file(CONFIGURE OUTPUT ${list} CONTENT "${folders}")
  endforeach()
endfunction()

set(TRIGA_SOURCES ${PROJECT_SOURCE_DIR}/src)
