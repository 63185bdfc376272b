cubinet_library(stand_ins PUBLIC cubinet::session PRIVATE cubinet::bundle cubinet::toolchain)
