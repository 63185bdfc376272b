cubinet_program(launch_from_bundle SOURCES launch_from_bundle.c LINK cubinet::runtime)
if(CUBINET_CLIENT)
  cubinet_program(compile_and_launch SOURCES compile_and_launch.cc LINK cubinet::client cubinet::runtime)
endif()
