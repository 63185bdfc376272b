cubinet_library(session PUBLIC cubinet::rpc cubinet::sources PRIVATE cubinet::convert cubinet::toolchain)
