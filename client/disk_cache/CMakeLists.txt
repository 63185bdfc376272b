cubinet_library(disk_cache PUBLIC cubinet::request PRIVATE cubinet::bundle cubinet::convert)
