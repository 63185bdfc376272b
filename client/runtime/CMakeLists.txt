cubinet_library(runtime SOURCES choose.cc driver.cc runtime.cc PUBLIC cubinet::types)
target_include_directories(cubinet_runtime PUBLIC include)
