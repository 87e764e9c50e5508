# triga_module(NAME [USES module...] [LIBRARIES target...])
#
# Builds the .cc files of the calling folder as the static library triga_NAME. USES names the
# modules that it may include; LIBRARIES are system libraries that stay out of its headers.
function(triga_module name)
  cmake_parse_arguments(ARG "" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(triga_${name} STATIC ${sources})
  list(TRANSFORM ARG_USES PREPEND triga_)
  target_link_libraries(triga_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_LIBRARIES})
  triga_check_layers(triga_${name} ${ARG_USES})
  triga_precompile(triga_${name} library)
  set_property(GLOBAL APPEND PROPERTY TRIGA_MODULES triga_${name})
endfunction()

# triga_test(NAME [USES module...] [LIBRARIES target...])
#
# Builds the .cc files of the calling folder as the GoogleTest program NAME_test. Tests are
# compiled unoptimised: their time goes to the code under test, and they build twice as fast.
function(triga_test name)
  cmake_parse_arguments(ARG "" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  list(TRANSFORM ARG_USES PREPEND triga_)
  target_link_libraries(${name}_test PRIVATE ${ARG_USES} ${ARG_LIBRARIES} triga_test_support
    GTest::gmock GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0)
  triga_precompile(${name}_test tests)
  add_dependencies(test_programs ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

# triga_use_simulated_npu(TARGET)
#
# Builds the example plug-in with TARGET, and gives its sources the path as SIMULATED_NPU.
function(triga_use_simulated_npu target)
  add_dependencies(${target} simulated_npu)
  target_compile_definitions(${target} PRIVATE SIMULATED_NPU="$<TARGET_FILE:simulated_npu>")
endfunction()
