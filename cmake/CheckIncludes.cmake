# The script behind triga_check_layers. The file ALLOWED lists the folders of SOURCES whose headers
# FOLDER may include.
cmake_minimum_required(VERSION 3.22)

file(READ ${ALLOWED} allowed)
string(STRIP "${allowed}" allowed)
file(GLOB files ${FOLDER}/*.cc ${FOLDER}/*.h)
foreach(file ${files})
  file(STRINGS ${file} lines REGEX "^#include \"")
  foreach(line ${lines})
    string(REGEX REPLACE "^#include \"([^\"]*)\".*" "\\1" header "${line}")
    if(NOT EXISTS ${SOURCES}/${header})
      continue()
    endif()
    # A subfolder with no CMakeLists.txt is a part of its parent.
    cmake_path(GET header PARENT_PATH owner)
    while(NOT EXISTS ${SOURCES}/${owner}/CMakeLists.txt)
      cmake_path(GET owner PARENT_PATH owner)
    endwhile()
    if(NOT ${SOURCES}/${owner} IN_LIST allowed)
      message(SEND_ERROR "${file} includes ${header}, but its folder does not use src/${owner}")
    endif()
  endforeach()
endforeach()
