# A user's project. It fetches Cubinet from REPOSITORY, or else finds it installed.
cmake_minimum_required(VERSION 3.25)
project(consumer C CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(cubinet GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  set(CUBINET_LLVM OFF CACHE BOOL "")
  FetchContent_MakeAvailable(cubinet)
else()
  find_package(cubinet 0.1 REQUIRED COMPONENTS client compiler runtime)
endif()

foreach(library client client_shared compiler compiler_shared)
  string(REPLACE _shared "" source ${library})
  add_executable(${library} ${source}.cc)
  target_link_libraries(${library} PRIVATE cubinet::${library})
endforeach()
