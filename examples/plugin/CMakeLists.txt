# A plug-in needs Triga's header, and none of its libraries.
add_library(simulated_npu MODULE simulated_npu.c operators.c region.c)
set_target_properties(simulated_npu PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
target_include_directories(simulated_npu PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(simulated_npu PRIVATE m)
