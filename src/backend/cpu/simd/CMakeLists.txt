# triga_instruction_set(NAMESPACE TABLE [FLAGS flag...] [SOURCES file...])
#
# Compiles the inner loops for one instruction set (see target.h). They are optimised in every
# build type, since unoptimised register tiles are of no use even for debugging.
function(triga_instruction_set namespace table)
  cmake_parse_arguments(ARG "" "" "FLAGS;SOURCES" ${ARGN})
  if(NOT ARG_SOURCES)
    file(GLOB ARG_SOURCES CONFIGURE_DEPENDS *.cc)
  endif()
  set(target triga_simd_${table})
  add_library(${target} OBJECT ${ARG_SOURCES})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${target} PRIVATE TRIGA_SIMD=${namespace} TRIGA_TABLE=${table})
  # Contraction is off so that a value gets the same bits in whichever tile it falls. GCC 12 warns
  # of uninitialised values inside its own AVX-512 intrinsics.
  target_compile_options(${target} PRIVATE -O2 -ffp-contract=off -fno-math-errno ${ARG_FLAGS}
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
  target_sources(triga_backend_cpu_simd PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

string(TOUPPER ${CMAKE_BUILD_TYPE} build_type)
set(CMAKE_CXX_FLAGS_${build_type} "")

add_library(triga_backend_cpu_simd STATIC)
set_target_properties(triga_backend_cpu_simd PROPERTIES LINKER_LANGUAGE CXX OUTPUT_NAME triga_simd
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
triga_check_layers(triga_backend_cpu_simd)
triga_instruction_set(baseline kBaseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  triga_instruction_set(avx2 kAvx2 FLAGS ${avx2})
  triga_instruction_set(avx2 kAvx2Vnni FLAGS ${avx2} -mavxvnni SOURCES gemm_integer.cc)
  triga_instruction_set(avx512 kAvx512 FLAGS ${avx512})
  triga_instruction_set(avx512 kAvx512Vnni FLAGS ${avx512} -mavx512vnni SOURCES gemm_integer.cc)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  triga_instruction_set(baseline kNeonDot FLAGS -march=armv8.2-a+dotprod SOURCES gemm_integer.cc)
endif()
