add_executable(write_samples EXCLUDE_FROM_ALL write_samples.cc)
target_link_libraries(write_samples PRIVATE triga_test_model_writer)

# An object library in every build, so that clang-tidy reads it; a program only in the fuzz preset.
add_library(model_fuzzer_objects OBJECT EXCLUDE_FROM_ALL model_fuzzer.cc mutator.cc)
target_link_libraries(model_fuzzer_objects PUBLIC triga_api)
if(TRIGA_FUZZER)
  add_executable(model_fuzzer)
  target_link_libraries(model_fuzzer PRIVATE model_fuzzer_objects)
  target_link_options(model_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
