# Judges generated code, with no server and no GPU.
cubinet_library(guard
  SOURCES comparison.cc diff_page.cc instructions.cc known_opcodes.cc occupancy.cc rule.cc
  PUBLIC cubinet::types
  PRIVATE cubinet::formats)
target_include_directories(cubinet_guard SYSTEM PRIVATE ${DTL_INCLUDE_DIR})
cubinet_embed(cubinet_guard DiffPageFiles page)
