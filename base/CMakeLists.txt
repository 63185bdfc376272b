cubinet_library(base
  SOURCES compression.cc environment.cc fd.cc files.cc paths.cc private_folder.cc replace_file.cc
          text.cc toml_depth.cc
  PUBLIC deps::absl
  PRIVATE deps::zstd)

if(CUBINET_CLIENT)
  # These need a newer glibc than the runtime may.
  target_sources(cubinet_base PRIVATE memory_budget.cc subprocess.cc unix_socket.cc)
  cubinet_library(command_line SOURCES command_line.cc PUBLIC cubinet::base PRIVATE CLI11::CLI11)
  target_include_directories(cubinet_command_line SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
  cubinet_library(pem SOURCES pem.cc PUBLIC cubinet::base PRIVATE deps::crypto)
endif()
