cubinet_program(cubinet
  LINK cubinet::agent cubinet::cli cubinet::client cubinet::convert cubinet::export cubinet::stand_ins
       cubinet::toolchain deps::toml)
# Loading and relocating the C++ library would take a fifth of a cache hit's time.
target_link_options(cubinet PRIVATE -static-libstdc++ -static-libgcc)
