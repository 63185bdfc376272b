cubinet_library(export
  SOURCES export/elf_object.cc export/launchers.cc
  PUBLIC cubinet::bundle)
cubinet_embed(cubinet_export RuntimeHeaders ../runtime/include)

cubinet_program(cubinet
  SOURCES backup.cc bisect.cc build.cc check.cc code_json.cc compile.cc device_arguments.cc diff.cc doctor.cc
          explain.cc export.cc inspect.cc kernel_arguments.cc keygen.cc link.cc list.cc main.cc pin.cc
          prefetch.cc replay.cc report.cc run.cc scrub.cc sign.cc split.cc stats.cc stop.cc task_arguments.cc
          task_options.cc token.cc toolchain.cc unpack.cc verify.cc
          farm/batch.cc farm/build_report.cc farm/bundle_file.cc farm/disassembler.cc
          farm/lock_file.cc farm/progress.cc farm/shelf_diff.cc farm/subject.cc
  LINK cubinet::client cubinet::command_line cubinet::convert cubinet::export cubinet::formats
       cubinet::grants cubinet::launch cubinet::toolchain nlohmann_json::nlohmann_json)
target_include_directories(cubinet SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
# Loading and relocating the C++ library would take a fifth of a cache hit's time.
target_link_options(cubinet PRIVATE -static-libstdc++ -static-libgcc)
