cubinet_library(access PUBLIC cubinet::types PRIVATE deps::crypto deps::toml)
