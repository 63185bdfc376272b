cubinet_library(toolchain
  SOURCES toolchain/discover.cc toolchain/install.cc toolchain/lock.cc toolchain/registry.cc
          toolchain/toolchain.cc
  PUBLIC cubinet::types
  PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(cubinet_toolchain SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
cubinet_embed(cubinet_toolchain ShippedLocks ${PROJECT_SOURCE_DIR}/deploy/toolchains)

if(NOT CUBINET_SERVER)
  return()
endif()

cubinet_library(sandbox
  SOURCES sandbox/landlock.cc sandbox/namespaces.cc sandbox/sandbox.cc sandbox/seccomp.cc
  PUBLIC cubinet::base
  PRIVATE deps::seccomp)

cubinet_proto(worker_messages ROOT ${PROJECT_SOURCE_DIR} FILES compiler/worker/worker.proto)
cubinet_library(worker
  SOURCES job.cc worker/fork_server.cc worker/pool.cc worker/supervise.cc worker/wire.cc
          worker/worker_process.cc
  PUBLIC cubinet::sandbox cubinet::toolchain
  PRIVATE cubinet::worker_messages)

cubinet_library(compiler
  SOURCES compiler.cc engine.cc pipeline.cc precompiled_headers.cc scheduler.cc stage_jobs.cc stage_log.cc
          target_build.cc tool_log.cc
  PUBLIC cubinet::worker
  PRIVATE cubinet::formats)
target_include_directories(cubinet_compiler PUBLIC include)

cubinet_library(unused_globals SOURCES nvidia/unused_globals.cc PUBLIC cubinet::formats)
cubinet_program(cubinet-worker-nvidia
  SOURCES nvidia/fatbin.cc nvidia/host_headers.cc nvidia/interpose.cc nvidia/jit_link.cc
          nvidia/main.cc nvidia/nvrtc.cc nvidia/programs.cc nvidia/virtual_files.cc
  LINK cubinet::unused_globals cubinet::worker)
cubinet_embed(cubinet-worker-nvidia WrittenHostHeaders nvidia/host_headers)
foreach(function __xstat fopen fopen64 getcwd getpid mkstemp stat time)
  target_link_options(cubinet-worker-nvidia PRIVATE LINKER:--export-dynamic-symbol=${function})
endforeach()

if(CUBINET_LLVM)
  add_subdirectory(llvm)
endif()
