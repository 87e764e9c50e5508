# triga_precompile(TARGET library|tests)
#
# In a build that compiles file by file, parsing the same few headers would take most of the time,
# so they are parsed once. The lists hold only what base/error.h, ir/graph.h and GoogleTest bring
# into nearly every file anyway: any other missing include still fails.
function(triga_precompile target kind)
  if(NOT TRIGA_PRECOMPILE)
    return()
  endif()
  set(owner triga_${kind}_headers)
  if(NOT TARGET ${owner})
    set(source ${PROJECT_BINARY_DIR}/${owner}.cc)
    file(CONFIGURE OUTPUT ${source} CONTENT "int main() {}\n")
    if(kind STREQUAL tests)
      add_executable(${owner} EXCLUDE_FROM_ALL ${source})
      target_compile_options(${owner} PRIVATE -O0)
      target_precompile_headers(${owner} PRIVATE <gmock/gmock.h> <gtest/gtest.h>)
    else()
      add_library(${owner} OBJECT ${source})
    endif()
    target_link_libraries(${owner} PRIVATE fmt::fmt)
    target_precompile_headers(${owner} PRIVATE <algorithm> <array> <functional> <memory> <optional>
      <span> <stdexcept> <string> <variant> <vector> <fmt/core.h>)
  endif()
  target_precompile_headers(${target} REUSE_FROM ${owner})
endfunction()
