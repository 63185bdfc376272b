cubinet_library(client
  SOURCES cache_limit.cc channel.cc client.cc client_cache.cc connection.cc download_turn.cc fetcher.cc
          local_server.cc manifest.cc manifest_entries.cc manifest_json.cc manifest_tables.cc
          manifest_values.cc record.cc server_address.cc session.cc session_tasks.cc
          header_names.cc linked_headers.cc source_cache.cc source_tree.cc source_tree_memory.cc
  PUBLIC cubinet::bundle cubinet::guard cubinet::types
  PRIVATE cubinet::convert cubinet::formats cubinet::pem cubinet::service_stubs
          nlohmann_json::nlohmann_json)
target_include_directories(cubinet_client PUBLIC include)
target_include_directories(cubinet_client SYSTEM PRIVATE ${TOML_INCLUDE_DIR})

if(CMAKE_CROSSCOMPILING)
  return()
endif()
cubinet_public_library(client COMPONENT client DESCRIPTION "Compiles CUDA kernels through a Cubinet server"
  PARTS client base bundle convert formats guard messages pem service_stubs types
  MODULES grpc++ libsodium protobuf
  HEADERS ${CMAKE_CURRENT_SOURCE_DIR}/include/ ${PROJECT_SOURCE_DIR}/client/runtime/include/)
