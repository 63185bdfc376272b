cubinet_library(http PUBLIC cubinet::base PRIVATE deps::curl)
