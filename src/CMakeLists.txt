# In dependency order: a folder uses only folders before it (docs/architecture.md).
foreach(folder base ir sched permute reference format passes backend profile partition exec plan
    api nnfw cli)
  add_subdirectory(${folder})
endforeach()

if(TRIGA_JOIN_LIBRARY)
  # The shared libraries are made of the objects of api and nnfw.
  get_property(members GLOBAL PROPERTY TRIGA_MODULES)
  list(REMOVE_ITEM members triga_base triga_api triga_nnfw)
  triga_join_modules(triga_base ${members})
endif()

include(${PROJECT_SOURCE_DIR}/cmake/Library.cmake)
