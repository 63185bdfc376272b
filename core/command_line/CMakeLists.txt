cubinet_library(command_line PUBLIC cubinet::base PRIVATE CLI11::CLI11 deps::toml)
