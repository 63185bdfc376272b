cubinet_library(cache
  PUBLIC cubinet::types
  PRIVATE deps::curl deps::pugixml deps::rocksdb deps::sodium deps::spdlog)
