cubinet_library(toolchain
  SOURCES toolchain/discover.cc toolchain/host_compiler.cc toolchain/install.cc toolchain/lock.cc
          toolchain/publish.cc toolchain/registry.cc toolchain/toolchain.cc toolchain/wheels.cc
  PUBLIC cubinet::types
  PRIVATE cubinet::formats nlohmann_json::nlohmann_json)
target_include_directories(cubinet_toolchain SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
cubinet_embed(cubinet_toolchain ShippedLocks ${PROJECT_SOURCE_DIR}/deploy/toolchains)
cubinet_embed(cubinet_toolchain ToolchainScripts toolchain/scripts)

if(NOT CUBINET_WITH_SERVER)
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
  SOURCES compiler.cc engine.cc job_memory.cc lto_options.cc pipeline.cc precompiled_headers.cc
          scheduler.cc stage_jobs.cc stage_log.cc target_build.cc tool_log.cc
          cuda/allow_list.cc cuda/front_end.cc cuda/host_abi.cc cuda/nvcc_front_end.cc
          cuda/nvrtc_dialect.cc cuda/nvrtc_front_end.cc cuda/nvrtc_ptx.cc cuda/request_files.cc
  PUBLIC cubinet::worker
  PRIVATE cubinet::formats)
cubinet_embed(cubinet_compiler NameLists cuda/names)
target_include_directories(cubinet_compiler PUBLIC include)
cubinet_public_library(compiler COMPONENT server DESCRIPTION "Compiles CUDA kernels with no server"
  PARTS compiler base formats sandbox toolchain types worker worker_messages
  MODULES libseccomp protobuf
  HEADERS ${CMAKE_CURRENT_SOURCE_DIR}/include/)

add_library(fixed_heap MODULE nvidia/fixed_heap.cc)
_cubinet_own_code(fixed_heap)
target_compile_definitions(fixed_heap PRIVATE CUBINET_PRELOADED=true)
target_compile_options(fixed_heap PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(fixed_heap PRIVATE -fno-sanitize=all)
add_library(file_shim MODULE nvidia/file_shim.cc nvidia/fixed_mappings.cc)
_cubinet_own_code(file_shim)
target_compile_options(file_shim PRIVATE -U_FORTIFY_SOURCE)
target_link_libraries(file_shim PRIVATE $<TARGET_FILE:cubinet_base> deps::absl_without_cord)
target_link_options(file_shim PRIVATE -s -static-libstdc++ LINKER:--exclude-libs,ALL,--no-undefined)
add_dependencies(file_shim cubinet_base)
set(fixed_heap_file ${CMAKE_CURRENT_BINARY_DIR}/libfixed_heap.so)
set(file_shim_file ${CMAKE_CURRENT_BINARY_DIR}/libfile_shim.so)
set_source_files_properties(nvidia/preloaded_libraries.cc PROPERTIES
  OBJECT_DEPENDS "${fixed_heap_file};${file_shim_file}"
  COMPILE_DEFINITIONS "CUBINET_FIXED_HEAP_FILE=\"${fixed_heap_file}\";CUBINET_FILE_SHIM_FILE=\"${file_shim_file}\"")

cubinet_program(cubinet-worker-nvidia
  SOURCES nvidia/fatbin.cc nvidia/fixed_heap.cc nvidia/precompiled_heap.cc nvidia/preloaded_libraries.cc
          nvidia/host_headers.cc nvidia/interpose.cc nvidia/jit_link.cc
          nvidia/main.cc nvidia/nvrtc.cc nvidia/programs.cc nvidia/virtual_files.cc
  LINK cubinet::worker)
cubinet_embed(cubinet-worker-nvidia WrittenHostHeaders nvidia/host_headers)
cubinet_embed(cubinet-worker-nvidia OwnHeaders nvidia/own_headers)
add_dependencies(cubinet-worker-nvidia file_shim fixed_heap)
target_compile_definitions(cubinet-worker-nvidia PRIVATE CUBINET_PRELOADED=false)
foreach(function __xstat calloc fopen fopen64 free getcwd getpid malloc mkstemp mmap realloc stat time)
  target_link_options(cubinet-worker-nvidia PRIVATE LINKER:--export-dynamic-symbol=${function})
endforeach()

if(CUBINET_LLVM)
  add_subdirectory(llvm)
endif()
