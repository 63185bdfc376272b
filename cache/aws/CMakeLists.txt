cubinet_library(aws
  PUBLIC cubinet::http
  PRIVATE cubinet::types deps::absl_time deps::pugixml deps::spdlog nlohmann_json::nlohmann_json)
