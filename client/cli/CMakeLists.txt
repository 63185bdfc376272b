cubinet_library(export
  SOURCES export/elf_object.cc export/launchers.cc export/parameters.cc export/tvm_ffi.cc
  PUBLIC cubinet::bundle
  PRIVATE cubinet::formats)
cubinet_embed(cubinet_export TvmFfiFiles export/tvm_ffi)
cubinet_embed(cubinet_export RuntimeHeaders ../runtime/include)

cubinet_program(cubinet
  SOURCES backup.cc bench.cc bisect.cc build.cc check.cc code_json.cc compile.cc device_arguments.cc
          diff.cc doctor.cc entry.cc exec.cc explain.cc export.cc inspect.cc inspect_report.cc
          keygen.cc link.cc list.cc main.cc merge.cc outputs.cc pin.cc prefetch.cc replay.cc
          report.cc run.cc scrub.cc share.cc sign.cc split.cc
          stats.cc stop.cc task_arguments.cc task_options.cc token.cc toolchain.cc trace.cc unpack.cc
          verify.cc
          launch/kernel_arguments.cc launch/launch_options.cc launch/stopwatch.cc launch/trace_file.cc
          farm/batch.cc farm/build_report.cc farm/bundle_file.cc farm/code_diff.cc farm/depfile.cc
          farm/disassembler.cc farm/lock_file.cc farm/progress.cc farm/subject.cc
          stand_in/local_headers.cc stand_in/local_tool.cc stand_in/nvcc_command.cc
          stand_in/ptxas_command.cc stand_in/stand_in.cc stand_in/tally.cc
  LINK cubinet::client cubinet::command_line cubinet::convert cubinet::export cubinet::formats
       cubinet::grants cubinet::inventory cubinet::launch cubinet::toolchain nlohmann_json::nlohmann_json)
target_include_directories(cubinet SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
# Loading and relocating the C++ library would take a fifth of a cache hit's time.
target_link_options(cubinet PRIVATE -static-libstdc++ -static-libgcc)
