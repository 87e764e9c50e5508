triga_test(nnfw USES test_model_writer LIBRARIES onert)
triga_use_simulated_npu(nnfw_test)

add_executable(nnfw_client client.c)
target_link_libraries(nnfw_client PRIVATE onert)
add_executable(nnfw_model model/write_model.cc)
target_link_libraries(nnfw_model PRIVATE triga_test_kernel_harness triga_test_model_writer)
# Under sanitizers, the C++ library needs the C++ half of their runtime.
set_target_properties(nnfw_client PROPERTIES LINKER_LANGUAGE CXX)
