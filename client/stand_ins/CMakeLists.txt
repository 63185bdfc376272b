cubinet_library(stand_ins PUBLIC cubinet::launcher PRIVATE cubinet::toolchain)
