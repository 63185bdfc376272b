cubinet_library(rpc
  PUBLIC cubinet::access cubinet::client_headers cubinet::disk_cache
  PRIVATE cubinet::convert cubinet::service_stubs)
