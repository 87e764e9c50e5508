# A module that the registry loads when it is wanted, so that Triga starts without oneDNN.
option(TRIGA_ONEDNN "Build the onednn backend if oneDNN is installed" ON)
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
find_library(ONEDNN_LIBRARY dnnl)
if(NOT TRIGA_ONEDNN OR NOT ONEDNN_INCLUDE_DIR OR NOT ONEDNN_LIBRARY)
  message(STATUS "Leaving out the onednn backend")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(triga_onednn MODULE ${sources})
target_include_directories(triga_onednn SYSTEM PRIVATE ${ONEDNN_INCLUDE_DIR})
target_compile_definitions(triga_onednn PRIVATE TRIGA_VERSION="${PROJECT_VERSION}")
target_link_libraries(triga_onednn PRIVATE triga_backend triga_permute ${ONEDNN_LIBRARY})
triga_check_layers(triga_onednn triga_backend triga_permute)
set_target_properties(triga_onednn PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS triga_onednn LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/triga)
