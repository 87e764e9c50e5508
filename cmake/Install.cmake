# What `cmake --install` and CPack deliver, apart from what a folder installs by itself.

include(CMakePackageConfigHelpers)

install(TARGETS triga_cli)
install(PROGRAMS ${PROJECT_BINARY_DIR}/circle-partitioner TYPE BIN)
install(TARGETS triga_shared EXPORT triga INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/triga TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/triga)
install(EXPORT triga FILE triga-config.cmake NAMESPACE triga:: DESTINATION ${package_dir})
write_basic_package_version_file(triga-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/triga-config-version.cmake DESTINATION ${package_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX
  BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig OUTPUT_VARIABLE pkgconfig_to_prefix)
configure_file(cmake/triga.pc.in triga.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/triga.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Triga authors")
  set(CPACK_PACKAGE_DESCRIPTION "The triga command, its libraries and their headers.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  if(NOT CMAKE_CROSSCOMPILING)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  endif()
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1")
  include(CPack)
endif()
