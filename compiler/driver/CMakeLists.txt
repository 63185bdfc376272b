cubinet_library(driver PUBLIC cubinet::cuda PRIVATE cubinet::formats)
