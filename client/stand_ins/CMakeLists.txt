cubinet_library(stand_ins PUBLIC cubinet::launcher cubinet::toolchain)
