cubinet_library(formats
  SOURCES cpp_source.cc cubin.cc describe.cc fatbin.cc kernel_name.cc ptx.cc
  PUBLIC cubinet::types
  PRIVATE deps::lz4 deps::demangler)
