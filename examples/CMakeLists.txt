cubinet_program(launch_from_bundle SOURCES launch_from_bundle.c LINK cubinet::runtime)
if(CUBINET_CLIENT)
  cubinet_program(compile_and_launch SOURCES compile_and_launch.cc LINK cubinet::client cubinet::runtime)
endif()
if(CUBINET_TESTS)
  # wheel/ is a project of its own. This only brings its code before the linter.
  add_library(wheel_example OBJECT wheel/ops.c)
  target_link_libraries(wheel_example PRIVATE cubinet::runtime)
endif()
