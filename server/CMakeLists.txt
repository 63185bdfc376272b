add_subdirectory(plans)
add_subdirectory(fleet)

# The program is this library and a main(), so that tests can link the rest.
cubinet_library(server EXCEPT main.cc
  PUBLIC cubinet::access cubinet::cache cubinet::command_line cubinet::compiler cubinet::fleet
  PRIVATE cubinet::bundle cubinet::convert cubinet::formats cubinet::service_stubs
          nlohmann_json::nlohmann_json deps::spdlog)

cubinet_program(cubinetd SOURCES main.cc LINK cubinet::server)
# libcurl must find its own OpenSSL and zlib, not parts of the copies in this program.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  # The sanitizer's malloc must stay visible. A worker has its own, so this build borrows the plain one's.
  target_link_options(cubinetd PRIVATE LINKER:--exclude-libs,libcrypto.a:libssl.a:libz.a)
else()
  target_link_options(cubinetd PRIVATE LINKER:--exclude-libs,ALL)
  add_dependencies(cubinetd cubinet-worker-nvidia)
endif()
