# Finds the GPU code in other people's files, and pairs that of two builds. Only `cubinet` links it.
cubinet_library(inventory
  SOURCES archive.cc cubin_graph.cc embedded_code.cc fingerprint.cc inventory.cc pairing.cc
          private_names.cc ptx_graph.cc
  PUBLIC cubinet::bundle
  PRIVATE cubinet::formats deps::archive)
