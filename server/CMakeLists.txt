cubinet_library(server
  SOURCES compile_service.cc flights.cc history.cc stage_cache.cc
  PUBLIC cubinet::cache cubinet::compiler
  PRIVATE cubinet::convert spdlog::spdlog)

cubinet_program(cubinetd
  SOURCES config.cc daemon.cc grpc_service.cc main.cc serve.cc
  LINK cubinet::command_line cubinet::convert cubinet::server ${GRPC_REFLECTION_LIBRARY}
       cubinet::service_stubs spdlog::spdlog)
add_dependencies(cubinetd cubinet-worker-nvidia)
