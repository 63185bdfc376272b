cubinet_library(formats PUBLIC cubinet::types PRIVATE deps::lz4 deps::demangler)
