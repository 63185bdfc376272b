# Judges generated code, with no server and no GPU.
cubinet_library(guard
  SOURCES comparison.cc constant_banks.cc diff_page.cc edits.cc instructions.cc known_opcodes.cc
          occupancy.cc rule.cc
  PUBLIC cubinet::types
  PRIVATE cubinet::formats)
cubinet_embed(cubinet_guard DiffPageFiles page)
