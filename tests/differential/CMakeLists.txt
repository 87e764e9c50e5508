# The programs behind the Python tests of this folder.

add_executable(differential_driver driver.cc)
target_link_libraries(differential_driver PRIVATE triga_api nlohmann_json::nlohmann_json)
target_compile_options(differential_driver PRIVATE -O0)

add_executable(offers_driver offers_driver.cc)
target_link_libraries(offers_driver PRIVATE triga_format triga_backend_registry
  nlohmann_json::nlohmann_json)
target_compile_options(offers_driver PRIVATE -O0)
