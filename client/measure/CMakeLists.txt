cubinet_library(measure PUBLIC cubinet::launch PRIVATE cubinet::formats nlohmann_json::nlohmann_json)
