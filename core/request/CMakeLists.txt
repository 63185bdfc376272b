cubinet_library(request PUBLIC cubinet::types)
