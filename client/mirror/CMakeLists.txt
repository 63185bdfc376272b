cubinet_library(mirror PUBLIC cubinet::bundle PRIVATE cubinet::http)
