cubinet_library(sources PUBLIC cubinet::client_headers cubinet::disk_cache cubinet::formats)
