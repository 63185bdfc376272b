cubinet_library(cache
  PUBLIC cubinet::types
  PRIVATE CURL::libcurl PkgConfig::rocksdb deps::pugixml deps::sodium spdlog::spdlog)
