cubinet_library(job PUBLIC cubinet::toolchain)
