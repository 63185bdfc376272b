cubinet_library(cache
  SOURCES database.cc pins.cc store.cc
  PUBLIC cubinet::types
  PRIVATE PkgConfig::rocksdb spdlog::spdlog)
