cubinet_library(runners PUBLIC cubinet::workers PRIVATE cubinet::formats cubinet::stages)
