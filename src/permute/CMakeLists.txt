triga_module(permute USES ir)

set(sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND sets avx2 avx512)
endif()
# The kernels rely on unrolling and on the vectoriser. Under sanitizers that takes minutes.
set(tuned $<$<NOT:$<CONFIG:Sanitize>>:-O3> -fno-trapping-math)
foreach(set ${sets})
  set_source_files_properties(kernels_${set}.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_DEFINITIONS TRIGA_SIMD=${set}
    COMPILE_OPTIONS "${tuned};${TRIGA_SIMD_FLAGS};${TRIGA_FLAGS_${set}}")
endforeach()
