cubinet_library(types PUBLIC cubinet::base PRIVATE deps::crypto)
target_include_directories(cubinet_types PUBLIC include)
