include(${PROJECT_SOURCE_DIR}/cmake/Simd.cmake)

# In dependency order: a folder uses only folders before it (docs/architecture.md).
foreach(folder base ir sched permute reference format passes backend profile partition exec plan
    tune explain planner api nnfw cli)
  add_subdirectory(${folder})
endforeach()
triga_list_layers()

include(${PROJECT_SOURCE_DIR}/cmake/Library.cmake)
