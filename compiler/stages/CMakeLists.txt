cubinet_library(stages PUBLIC cubinet::job PRIVATE cubinet::formats)
