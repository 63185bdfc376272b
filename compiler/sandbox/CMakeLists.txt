cubinet_library(sandbox PUBLIC cubinet::base PRIVATE deps::seccomp)
