find_package(GTest REQUIRED)

# What ctest needs.
add_custom_target(test_programs)

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(file ${folders})
  cmake_path(GET file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

if(TRIGA_JOIN_LIBRARY OR TRIGA_JOIN_TESTS)
  triga_join_modules(triga_test_support
    triga_test_kernel_harness triga_test_model_writer triga_test_simulated)
endif()

add_executable(joined_test EXCLUDE_FROM_ALL joined/main.cc)
target_link_libraries(joined_test PRIVATE GTest::gtest)
if(TRIGA_JOIN_TESTS)
  get_property(members GLOBAL PROPERTY TRIGA_JOINED_TESTS)
  triga_join(joined_test ${members})
  set_property(TARGET joined_test PROPERTY EXCLUDE_FROM_ALL OFF)
  add_dependencies(joined_test simulated_cuda simulated_npu)
  add_dependencies(test_programs joined_test)
endif()
