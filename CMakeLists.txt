cmake_minimum_required(VERSION 3.22)
project(triga VERSION 0.2.0 LANGUAGES C CXX
  DESCRIPTION "On-device neural-network runtime that places operators by measured cost")

option(TRIGA_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TRIGA_BUILD_PYTHON "Build the Python package, with the nanobind of Python_EXECUTABLE" OFF)
option(TRIGA_PRECOMPILE "Precompile the headers that nearly every file includes; needs Clang" OFF)
option(TRIGA_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# -O3 takes much longer, and the loops that matter are vectorised by hand.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -Wno-psabi
  $<$<BOOL:${TRIGA_WERROR}>:-Werror>)

find_program(TRIGA_CCACHE ccache)
if(TRIGA_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${TRIGA_CCACHE})
endif()

include(GNUInstallDirs)
include(cmake/Embed.cmake)
include(cmake/Layers.cmake)
include(cmake/Modules.cmake)
include(cmake/Precompile.cmake)
if(NOT CMAKE_CROSSCOMPILING)
  include(cmake/Requirements.cmake)
endif()

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_subdirectory(src)
include(cmake/Install.cmake)

if(TRIGA_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(TRIGA_BUILD_TESTS)
  find_package(benchmark REQUIRED)
  add_subdirectory(examples/plugin)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
