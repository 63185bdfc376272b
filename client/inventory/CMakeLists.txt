cubinet_library(inventory PUBLIC cubinet::bundle PRIVATE cubinet::formats deps::archive)
