cubinet_program(compile_and_launch SOURCES compile_and_launch.cc LINK cubinet::client cubinet::runtime)
