find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
# Its sources are the same for every target, so a cross-build takes the host's.
find_package(nanobind CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cc)
nanobind_add_module(triga_python NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN triga ${sources})
target_link_libraries(triga_python PRIVATE triga::triga)
target_include_directories(triga_python PRIVATE .)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)

# With the sources linked beside the module, PYTHONPATH=build/python finds the package.
set(package ${CMAKE_CURRENT_BINARY_DIR}/triga)
set_target_properties(triga_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
file(MAKE_DIRECTORY ${package}/litert)
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/triga
  triga/*.* triga/litert/*.py)
foreach(file ${files})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/triga/${file} ${package}/${file} SYMBOLIC)
endforeach()

# A wheel holds the whole installed tree inside the package's folder, with this at its top.
install(TARGETS triga_python DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
