cubinet_library(plans PUBLIC cubinet::cache cubinet::compiler cubinet::plan)
