cubinet_library(export
  SOURCES export/elf_object.cc export/launchers.cc
  PUBLIC cubinet::bundle)
cubinet_embed(cubinet_export RuntimeHeaders ../runtime/include)

cubinet_program(cubinet
  SOURCES build.cc check.cc compile.cc device_arguments.cc doctor.cc export.cc inspect.cc
          kernel_arguments.cc link.cc list.cc main.cc prefetch.cc replay.cc report.cc run.cc split.cc
          stats.cc stop.cc task_arguments.cc toolchain.cc unpack.cc
  LINK cubinet::client cubinet::command_line cubinet::convert cubinet::export cubinet::formats
       cubinet::launch cubinet::toolchain nlohmann_json::nlohmann_json)
# Loading and relocating the C++ library would take a fifth of a cache hit's time.
target_link_options(cubinet PRIVATE -static-libstdc++ -static-libgcc)
install(TARGETS cubinet DESTINATION bin)
