# Stands in for both libcuda.so.1 and NVRTC where its folder is on LD_LIBRARY_PATH.
set(folder ${PROJECT_BINARY_DIR}/simulated-cuda)
add_library(simulated_cuda SHARED driver.cc)
set_target_properties(simulated_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${folder} CXX_VISIBILITY_PRESET default)
target_include_directories(simulated_cuda PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(simulated_cuda PRIVATE HOST_COMPILER="${CMAKE_CXX_COMPILER}")
target_link_libraries(simulated_cuda PRIVATE ${CMAKE_DL_LIBS})
triga_embed(simulated_cuda device.cuh)
file(MAKE_DIRECTORY ${folder})
file(CREATE_LINK libcuda.so.1 ${folder}/libnvrtc.so.13 SYMBOLIC)

if(NOT CMAKE_CROSSCOMPILING)
  add_dependencies(gpu_test simulated_cuda)
  add_test(NAME gpu_on_simulated_cuda COMMAND gpu_test --gtest_filter=*/cuda)
  # A GPU that is newer than the compiler.
  add_test(NAME gpu_on_simulated_cuda_by_ptx COMMAND gpu_test --gtest_filter=*/cuda)
  set_tests_properties(gpu_on_simulated_cuda_by_ptx PROPERTIES
    ENVIRONMENT SIMULATED_CUDA_CAPABILITY=130)
  set_tests_properties(gpu_on_simulated_cuda gpu_on_simulated_cuda_by_ptx PROPERTIES
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${folder}
    FAIL_REGULAR_EXPRESSION SKIPPED)
endif()
