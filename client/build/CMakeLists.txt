cubinet_library(build
  PUBLIC cubinet::inventory cubinet::manifest
  PRIVATE cubinet::toolchain deps::toml nlohmann_json::nlohmann_json)
