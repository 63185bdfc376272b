add_subdirectory(aws)

cubinet_library(cache
  PUBLIC cubinet::types
  PRIVATE cubinet::aws cubinet::http deps::rocksdb deps::sodium deps::spdlog)
