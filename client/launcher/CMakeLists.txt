cubinet_library(launcher PUBLIC cubinet::call_log cubinet::plan cubinet::session PRIVATE cubinet::bundle)
