# Most of a build goes to what each unit does again: parsing the same headers, and instantiating
# the same templates. A unity build of many folders at once does that once, in a third of the time.
option(TRIGA_JOIN_LIBRARY "Compile the modules below api as one unit; for checks only" OFF)
option(TRIGA_JOIN_TESTS "Compile the C++ tests as one program" OFF)

# triga_join(HOST MEMBER...)
#
# Makes the target HOST compile the sources of the members too, with their settings and libraries.
function(triga_join host)
  foreach(member ${ARGN})
    get_property(sources TARGET ${member} PROPERTY SOURCES)
    target_sources(${host} PRIVATE ${sources})
    foreach(source ${sources})
      get_property(options SOURCE ${source} TARGET_DIRECTORY ${member} PROPERTY COMPILE_OPTIONS)
      if(options)
        set_property(SOURCE ${source} TARGET_DIRECTORY ${host} PROPERTY COMPILE_OPTIONS ${options})
      endif()
    endforeach()
    foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
      get_property(values TARGET ${member} PROPERTY ${property})
      set_property(TARGET ${host} APPEND PROPERTY ${property} ${values})
    endforeach()
    get_property(libraries TARGET ${member} PROPERTY LINK_LIBRARIES)
    list(REMOVE_ITEM libraries ${host} ${ARGN})
    target_link_libraries(${host} PRIVATE ${libraries})
    set_property(TARGET ${member} PROPERTY EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
endfunction()

# triga_join_modules(HOST MEMBER...)
#
# Moves the code of static libraries into one that all of them use, and leaves them empty.
function(triga_join_modules host)
  triga_join(${host} ${ARGN})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.c CONTENT "")
  set_property(TARGET ${ARGN} PROPERTY SOURCES ${PROJECT_BINARY_DIR}/empty.c)
endfunction()
