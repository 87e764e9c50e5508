# The sources that differ among the variants of an instruction set.
set(variant_sources table.cc gemm_integer.cc gemm_narrow.cc gemm_blocks.cc depthwise_bytes.cc)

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
  # GCC 12 warns of uninitialised values inside its own AVX-512 intrinsics.
  target_compile_options(${target} PRIVATE $<IF:$<CONFIG:Sanitize>,-O1,-O2> -fno-math-errno
    ${TRIGA_SIMD_FLAGS} ${TRIGA_FLAGS_${set}} ${ARGN}
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
  target_sources(triga_backend_cpu_simd PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

string(TOUPPER ${CMAKE_BUILD_TYPE} build_type)
set(CMAKE_CXX_FLAGS_${build_type} "")

add_library(triga_backend_cpu_simd STATIC)
set_target_properties(triga_backend_cpu_simd PROPERTIES LINKER_LANGUAGE CXX OUTPUT_NAME triga_simd
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
triga_check_layers(triga_backend_cpu_simd triga_base)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  triga_kernels(baseline plain)
  triga_kernels(avx2 plain)
  triga_kernels(avx2 vnni -mavxvnni)
  triga_kernels(avx512 plain)
  triga_kernels(avx512 vnni -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Before it allocates registers, GCC hoists all of a tile's loads, and then spills the sums.
  set(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  # NEON has products of its own. Those for later extensions are built with `dot`, whose other loops
  # they share.
  list(REMOVE_ITEM all_sources gemm_float.cc gemm_integer.cc gemm_narrow.cc)
  list(REMOVE_ITEM variant_sources gemm_integer.cc gemm_narrow.cc)
  file(GLOB neon_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} neon/*.cc)
  set(float16_sources neon/gemm_float16.cc neon/depthwise_float16.cc neon/activation_float16.cc)
  set(dot_sources neon/depthwise_dot.cc neon/gemm_dot.cc neon/gemm_i8mm.cc neon/gemm_bfloat16.cc
    ${float16_sources})
  list(REMOVE_ITEM neon_sources ${dot_sources})
  list(APPEND all_sources ${neon_sources})
  list(APPEND variant_sources ${dot_sources})
  triga_kernels(baseline plain ${neon})
  triga_kernels(baseline dot ${neon} -march=armv8.2-a+dotprod)
  # These have registers to spare, and long chains that an in-order core needs interleaved.
  set_source_files_properties(map_floats.cc attention_many.cc winograd.cc PROPERTIES
    COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-mtune=cortex-a55>")
  set_source_files_properties(neon/gemm_i8mm.cc PROPERTIES
    COMPILE_OPTIONS -march=armv8.2-a+dotprod+i8mm)
  set_source_files_properties(${float16_sources} PROPERTIES
    COMPILE_OPTIONS -march=armv8.2-a+dotprod+fp16)
  set_source_files_properties(neon/gemm_bfloat16.cc PROPERTIES
    COMPILE_OPTIONS -march=armv8.2-a+dotprod+bf16)
else()
  triga_kernels(baseline plain)
endif()
