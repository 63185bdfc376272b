cubinet_library(client
  SOURCES client.cc client_cache.cc connection.cc local_server.cc session.cc source_tree.cc
  PUBLIC cubinet::types
  PRIVATE cubinet::convert cubinet::formats cubinet::service_stubs)
target_include_directories(cubinet_client PUBLIC include)
