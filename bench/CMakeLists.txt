cubinet_program(time_runtime SOURCES time_runtime.cc LINK cubinet::runtime)
cubinet_program(many_kernels SOURCES many_kernels.cc LINK cubinet::bundle)
