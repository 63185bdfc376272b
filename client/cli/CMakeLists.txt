cubinet_program(cubinet
  SOURCES compile.cc doctor.cc inspect.cc link.cc main.cc replay.cc report.cc stats.cc stop.cc
          task_arguments.cc toolchain.cc
  LINK cubinet::client cubinet::command_line cubinet::convert cubinet::formats cubinet::runtime
       cubinet::toolchain nlohmann_json::nlohmann_json)
# Loading and relocating the C++ library would take a fifth of a cache hit's time.
target_link_options(cubinet PRIVATE -static-libstdc++ -static-libgcc)
