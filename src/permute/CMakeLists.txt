triga_module(permute USES ir)

# The kernels rely on unrolling and on the vectoriser. Under sanitizers that takes minutes.
set(tuned $<$<NOT:$<CONFIG:Sanitize>>:-O3> -fno-trapping-math)
set_source_files_properties(kernels_baseline.cc PROPERTIES COMPILE_OPTIONS "${tuned}")
set_source_files_properties(kernels_baseline.cc kernels_avx2.cc kernels_avx512.cc PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(kernels_avx2.cc PROPERTIES COMPILE_OPTIONS "${tuned};-mavx2")
  set_source_files_properties(kernels_avx512.cc PROPERTIES
    COMPILE_OPTIONS "${tuned};-mavx512f;-mavx512bw;-mavx512dq;-mavx512vl")
endif()
