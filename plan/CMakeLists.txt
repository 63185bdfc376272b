cubinet_library(plan PUBLIC cubinet::messages cubinet::types PRIVATE cubinet::formats)
