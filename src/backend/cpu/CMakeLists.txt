foreach(folder simd machine chain stages)
  add_subdirectory(${folder})
endforeach()
triga_module(backend_cpu USES backend_cpu_stages)
