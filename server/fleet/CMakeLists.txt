cubinet_library(fleet
  PUBLIC cubinet::fleet_messages cubinet::plans
  PRIVATE cubinet::access cubinet::fleet_stubs deps::spdlog)
