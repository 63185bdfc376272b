cubinet_library(cache
  SOURCES database.cc store.cc
  PUBLIC cubinet::types
  PRIVATE PkgConfig::rocksdb spdlog::spdlog)
