cubinet_library(call_log PUBLIC cubinet::types PRIVATE nlohmann_json::nlohmann_json)
