# Each NAME.cc here is a program, NAME_bench, that may use any module. None is part of the default
# build: ask for one by name, or for `benchmarks`.
get_property(modules GLOBAL PROPERTY TRIGA_MODULES)
add_custom_target(benchmarks)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name}_bench EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name}_bench PRIVATE ${modules} benchmark::benchmark)
  add_dependencies(benchmarks ${name}_bench)
endforeach()

find_package(OpenMP QUIET)
if(TARGET triga_onednn AND OpenMP_CXX_FOUND)
  target_compile_definitions(permute_bench PRIVATE TRIGA_HAS_ONEDNN=1)
  target_include_directories(permute_bench SYSTEM PRIVATE ${ONEDNN_INCLUDE_DIR})
  target_link_libraries(permute_bench PRIVATE ${ONEDNN_LIBRARY} ${OpenMP_CXX_LIBRARIES})
endif()
