find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

# The models' schema is embedded and read by reflection, so there is no generated code to compile
# but for two small headers. All is written when CMake configures, so that linters find it without a
# build.
file(GLOB schemas CONFIGURE_DEPENDS schema/*.fbs)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schemas})
execute_process(COMMAND ${FLATC} --binary --schema --bfbs-builtins -o ${CMAKE_CURRENT_BINARY_DIR}
  ${CMAKE_CURRENT_SOURCE_DIR}/schema/circle.fbs COMMAND_ERROR_IS_FATAL ANY)
file(READ ${CMAKE_CURRENT_BINARY_DIR}/circle.bfbs hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(CONFIGURE OUTPUT circle.bfbs.inc CONTENT "${bytes}")

execute_process(COMMAND ${FLATC} --cpp --scoped-enums -o ${CMAKE_CURRENT_BINARY_DIR}
  schema/litertlm.fbs schema/metadata.fbs
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)

find_package(PkgConfig REQUIRED)
pkg_check_modules(minizip REQUIRED IMPORTED_TARGET GLOBAL minizip)

add_subdirectory(onnx)
triga_module(format USES ir format_onnx LIBRARIES nlohmann_json::nlohmann_json PkgConfig::minizip)
target_include_directories(triga_format SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}
  ${FLATBUFFERS_INCLUDE_DIR})
