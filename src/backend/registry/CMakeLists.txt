triga_module(backend_registry
  USES backend_cpu backend_cuda backend_litert backend_opencl backend_openvino backend_plugin
    backend_reference
  LIBRARIES ${CMAKE_DL_LIBS})
target_compile_definitions(triga_backend_registry PRIVATE
  TRIGA_VERSION="${PROJECT_VERSION}" TRIGA_LIBDIR="${CMAKE_INSTALL_LIBDIR}")
if(TARGET triga_onednn)
  add_dependencies(triga_backend_registry triga_onednn)
endif()
