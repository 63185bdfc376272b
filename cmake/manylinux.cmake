# The compiler and glibc 2.28 that tools/manylinux_compiler installs, with the system's static libraries.
cmake_path(SET compiler NORMALIZE
  ${CMAKE_CURRENT_LIST_DIR}/../build/manylinux-compiler/bin/x86_64-conda-linux-gnu)
if(NOT EXISTS ${compiler}-g++)
  message(FATAL_ERROR "There is no compiler yet: run ./dev cross manylinux")
endif()
set(CMAKE_C_COMPILER ${compiler}-gcc)
set(CMAKE_CXX_COMPILER ${compiler}-g++)
set(CMAKE_LIBRARY_PATH /usr/lib/x86_64-linux-gnu)
cmake_path(SET CMAKE_INCLUDE_PATH NORMALIZE ${compiler}/../../dependencies)
include_directories(SYSTEM ${CMAKE_INCLUDE_PATH})
