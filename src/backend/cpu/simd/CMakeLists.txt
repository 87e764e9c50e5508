# The sources that differ among the variants of an instruction set.
set(variant_sources table.cc gemm_integer.cc gemm_blocks.cc depthwise_bytes.cc)

file(GLOB all_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)

# triga_kernels(SET VARIANT [flag...])
#
# Compiles the inner loops (see target.h): all of them for the variant `plain`, and for any other
# those that differ. They are optimised in every build type, since unoptimised register tiles are of
# no use even for debugging.
function(triga_kernels set variant)
  set(target triga_simd_${set}_${variant})
  if(variant STREQUAL plain)
    add_library(${target} OBJECT ${all_sources})
  else()
    add_library(${target} OBJECT ${variant_sources})
  endif()
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${target} PRIVATE TRIGA_SIMD=${set} TRIGA_VARIANT=${variant})
  # Contraction is off so that a value gets the same bits in whichever tile it falls. GCC 12 warns
  # of uninitialised values inside its own AVX-512 intrinsics.
  target_compile_options(${target} PRIVATE -O2 -ffp-contract=off -fno-math-errno ${ARGN}
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
  if(CMAKE_BUILD_TYPE STREQUAL Sanitize)
    target_compile_definitions(${target} PRIVATE TRIGA_INSTRUMENTED)
    target_compile_options(${target} PRIVATE -O1)
  endif()
  target_sources(triga_backend_cpu_simd PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

string(TOUPPER ${CMAKE_BUILD_TYPE} build_type)
set(CMAKE_CXX_FLAGS_${build_type} "")

add_library(triga_backend_cpu_simd STATIC)
set_target_properties(triga_backend_cpu_simd PROPERTIES LINKER_LANGUAGE CXX OUTPUT_NAME triga_simd
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
triga_check_layers(triga_backend_cpu_simd)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  triga_kernels(baseline plain)
  triga_kernels(avx2 plain ${avx2})
  triga_kernels(avx2 vnni ${avx2} -mavxvnni)
  triga_kernels(avx512 plain ${avx512})
  triga_kernels(avx512 vnni ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Before it allocates registers, GCC hoists all of a tile's loads, and then spills the sums.
  set(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  # NEON has products of its own. The one for i8mm is built with `dot`, whose other loops it shares.
  list(REMOVE_ITEM all_sources gemm_float.cc gemm_integer.cc)
  list(REMOVE_ITEM variant_sources gemm_integer.cc)
  file(GLOB neon_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} neon/*.cc)
  set(dot_sources neon/depthwise_dot.cc neon/gemm_dot.cc neon/gemm_i8mm.cc)
  list(REMOVE_ITEM neon_sources ${dot_sources})
  list(APPEND all_sources ${neon_sources})
  list(APPEND variant_sources ${dot_sources})
  triga_kernels(baseline plain ${neon})
  triga_kernels(baseline dot ${neon} -march=armv8.2-a+dotprod)
  set_source_files_properties(neon/gemm_i8mm.cc PROPERTIES
    COMPILE_OPTIONS -march=armv8.2-a+dotprod+i8mm)
else()
  triga_kernels(baseline plain)
endif()
