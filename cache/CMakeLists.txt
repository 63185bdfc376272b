cubinet_library(cache
  PUBLIC cubinet::types
  PRIVATE CURL::libcurl PkgConfig::rocksdb deps::sodium spdlog::spdlog)
