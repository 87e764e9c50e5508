find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(media REQUIRED IMPORTED_TARGET libexif sndfile stb)

# The command holds its own copy of the library, since it uses headers that are not public.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(triga_cli ${sources})
set_target_properties(triga_cli PROPERTIES OUTPUT_NAME triga)
target_link_libraries(triga_cli PRIVATE triga_api triga_ir CLI11::CLI11
  nlohmann_json::nlohmann_json PkgConfig::media)
triga_check_layers(triga_cli triga_api)

# Under this name the command takes the command lines of ONE's tool.
file(CREATE_LINK triga ${PROJECT_BINARY_DIR}/circle-partitioner SYMBOLIC)
