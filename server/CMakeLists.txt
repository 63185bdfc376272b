cubinet_library(server
  SOURCES access.cc code_digests.cc compile_service.cc entries.cc flights.cc history.cc log.cc
          node.cc stage_cache.cc transfers.cc
  PUBLIC cubinet::cache cubinet::compiler cubinet::grants
  PRIVATE cubinet::convert cubinet::formats nlohmann_json::nlohmann_json spdlog::spdlog)

cubinet_program(cubinetd
  SOURCES call.cc config.cc daemon.cc downloads.cc gate.cc grpc_service.cc listener.cc main.cc
          metrics.cc page_server.cc peer_user.cc serve.cc
  LINK cubinet::bundle cubinet::command_line cubinet::convert cubinet::server ${GRPC_REFLECTION_LIBRARY}
       cubinet::pem cubinet::service_stubs PkgConfig::prometheus spdlog::spdlog)
# libcurl must find its own OpenSSL and zlib, not parts of the copies in this program.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  # The sanitizer's malloc must stay visible. A worker has its own, so this build borrows the plain one's.
  target_link_options(cubinetd PRIVATE LINKER:--exclude-libs,libcrypto.a:libssl.a:libz.a)
else()
  target_link_options(cubinetd PRIVATE LINKER:--exclude-libs,ALL)
  add_dependencies(cubinetd cubinet-worker-nvidia)
endif()
