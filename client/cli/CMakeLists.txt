cubinet_library(cli
  PUBLIC cubinet::build cubinet::command_line cubinet::fetcher cubinet::measure
         nlohmann_json::nlohmann_json)
