cubinet_library(formats
  SOURCES cpp_source.cc cpp_tokens.cc cubin.cc describe.cc elf_file.cc fatbin.cc idle_comments.cc kernel_name.cc lto_ir.cc
          npy.cc number_type.cc parameter_types.cc ptx.cc ptx_body.cc sass.cc
  PUBLIC cubinet::types
  PRIVATE deps::lz4 deps::demangler)
