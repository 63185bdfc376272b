cubinet_library(manifest
  PUBLIC cubinet::bundle cubinet::guard cubinet::session
  PRIVATE cubinet::convert deps::toml nlohmann_json::nlohmann_json)
