add_subdirectory(bundle)
add_subdirectory(runtime)
if(NOT CUBINET_CLIENT)
  return()
endif()

# The installed headers, whose types the folders below share.
add_library(cubinet_client_headers INTERFACE)
add_library(cubinet::client_headers ALIAS cubinet_client_headers)
target_include_directories(cubinet_client_headers INTERFACE include runtime/include)

foreach(folder disk_cache sources rpc session guard manifest mirror fetcher inventory build call_log
               launcher stand_ins agent export
               measure cli cli/commands)
  add_subdirectory(${folder})
endforeach()

cubinet_library(client PUBLIC cubinet::fetcher cubinet::session)
if(NOT CMAKE_CROSSCOMPILING)
  cubinet_public_library(client COMPONENT client DESCRIPTION "Compiles CUDA kernels through a Cubinet server"
    MODULES grpc++ libsodium protobuf
    HEADERS ${CMAKE_CURRENT_SOURCE_DIR}/include/ ${CMAKE_CURRENT_SOURCE_DIR}/runtime/include/)
endif()
