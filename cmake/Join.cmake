# Most of a build goes to what each unit does again: parsing the same headers, and instantiating
# the same templates. A unity build of many folders at once does that once.
option(TRIGA_JOIN_LIBRARY "Compile the modules below api as one unit; for checks only" OFF)
option(TRIGA_JOIN_TESTS "Compile the C++ tests as one program" OFF)
option(TRIGA_JOIN_PROGRAMS "List the small programs as one unit; for clang-tidy only" OFF)

# triga_join(HOST MEMBER...)
#
# Makes the target HOST compile the sources of the members too, with their settings and libraries.
function(triga_join host)
  foreach(member ${ARGN})
    get_property(sources TARGET ${member} PROPERTY SOURCES)
    get_property(folder TARGET ${member} PROPERTY SOURCE_DIR)
    foreach(source ${sources})
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
      target_sources(${host} PRIVATE ${source})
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

# triga_join_programs(FOLDER...)
#
# Lists the C++ programs of the folders as one unit, in which each `main` has a name of its own.
function(triga_join_programs)
  foreach(folder ${ARGN})
    get_property(targets DIRECTORY ${folder} PROPERTY BUILDSYSTEM_TARGETS)
    foreach(target ${targets})
      get_property(type TARGET ${target} PROPERTY TYPE)
      if(NOT type STREQUAL UTILITY)
        list(APPEND members ${target})
      endif()
    endforeach()
  endforeach()
  add_library(joined_programs OBJECT EXCLUDE_FROM_ALL)
  set_property(TARGET joined_programs PROPERTY UNITY_BUILD_UNIQUE_ID TRIGA_PROGRAM)
  target_compile_definitions(joined_programs PRIVATE main=TRIGA_PROGRAM)
  triga_join(joined_programs ${members})
endfunction()
