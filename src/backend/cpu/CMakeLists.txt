triga_module(backend_cpu USES backend permute reference)
file(GLOB chain CONFIGURE_DEPENDS chain/*.cc)
target_sources(triga_backend_cpu PRIVATE ${chain})

# The sanitizer builds take the inner loops from the release build. They are slow to compile, and
# sanitizers do not see their masked accesses: the kernel suite checks them with guard pages.
set(TRIGA_SIMD_LIBRARY "" CACHE FILEPATH "libtriga_simd.a of another build, to use as it is")
if(TRIGA_SIMD_LIBRARY)
  target_link_libraries(triga_backend_cpu PRIVATE ${TRIGA_SIMD_LIBRARY})
else()
  add_subdirectory(simd)
  target_link_libraries(triga_backend_cpu PRIVATE triga_simd)
endif()
