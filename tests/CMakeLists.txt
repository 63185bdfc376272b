# What the aarch64 build needs too.
cubinet_library(fake_driver SOURCES support/fake_cuda.cc PRIVATE cubinet::formats)
cubinet_joined_object(fake_cuda_object API support/fake_cuda.cc MARK ENTRY
  PARTS fake_driver formats types base)
add_library(fake_cuda SHARED ${CMAKE_CURRENT_BINARY_DIR}/fake_cuda_object.o)
add_dependencies(fake_cuda fake_cuda_object)
target_link_libraries(fake_cuda PRIVATE m)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LINKER_LANGUAGE C
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake_cuda)
cubinet_library(fuzz_readers SOURCES fuzz/fuzz_readers.cc PUBLIC cubinet::bundle PRIVATE cubinet::formats)

if(NOT CUBINET_WITH_SERVER)
  return()
endif()

# Only the portable build links it. Here it is compiled, so that the lint sees it.
add_library(newer_glibc OBJECT ${PROJECT_SOURCE_DIR}/cmake/portable/newer_glibc.c)

cubinet_library(fuzz_texts SOURCES fuzz/fuzz_texts.cc
  PRIVATE cubinet::cache cubinet::client cubinet::compiler cubinet::convert cubinet::access
          cubinet::plans)
cubinet_library(fuzz_inventory SOURCES fuzz/fuzz_inventory.cc PRIVATE cubinet::formats cubinet::inventory)
cubinet_library(fuzz_launcher SOURCES fuzz/fuzz_launcher.cc PRIVATE cubinet::fleet cubinet::stand_ins)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  foreach(fuzzer fuzz_inventory fuzz_launcher fuzz_readers fuzz_texts)
    cubinet_program(${fuzzer} SOURCES $<TARGET_OBJECTS:cubinet_${fuzzer}> LINK cubinet::${fuzzer})
    target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
    set_target_properties(${fuzzer} PROPERTIES LINKER_LANGUAGE CXX)
  endforeach()
endif()

find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

cubinet_library(test_support
  SOURCES support/test_support.cc
  PUBLIC cubinet::types GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(cubinet_test_support PRIVATE CUBINET_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
# Tests spend their time in compilers, so optimising them would only slow the build.
target_compile_options(cubinet_test_support PUBLIC -O0)

add_custom_target(unit_tests)
function(cubinet_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINK")
  cubinet_program(${name} SOURCES ${ARG_SOURCES} LINK cubinet::test_support ${ARG_LINK})
  add_test(NAME ${name} COMMAND ${name})
  add_dependencies(unit_tests ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=300" TIMEOUT 300)
endfunction()

cubinet_test(base_test SOURCES core/base/base_test.cc)
cubinet_test(request_test SOURCES core/request/request_test.cc core/request/tables_test.cc
  core/types/target_test.cc
  LINK cubinet::convert)
cubinet_test(formats_test SOURCES core/formats/code_readers_test.cc core/formats/cpp_source_test.cc
  core/formats/idle_comments_test.cc core/formats/parameter_types_test.cc
  LINK cubinet::compiler cubinet::formats)
cubinet_test(compiler_test SOURCES compiler/sandbox_test.cc compiler/scheduler_test.cc
  compiler/diagnostics_test.cc compiler/machine_test.cc
  LINK cubinet::compiler)
cubinet_test(cache_test SOURCES cache/store_test.cc LINK cubinet::cache)
cubinet_test(server_test SOURCES server/compile_service_test.cc server/host_step_test.cc
  server/plan_test.cc server/stage_cache_test.cc fuzz/fuzz_launcher_test.cc
  LINK cubinet::fuzz_launcher cubinet::launcher cubinet::server)
cubinet_test(client_test SOURCES client/guard_test.cc client/session_test.cc client/source_tree_test.cc
  fuzz/fuzz_texts_test.cc
  LINK cubinet::client cubinet::fuzz_texts)
cubinet_test(inventory_test SOURCES client/inventory_test.cc
  LINK cubinet::compiler cubinet::fuzz_inventory cubinet::inventory)
cubinet_test(runtime_test
  SOURCES client/bundle/bundle_test.cc client/bundle/choose_test.cc client/runtime/loader_test.cc
  LINK cubinet::fuzz_readers cubinet::runtime)

cubinet_test(trace_test SOURCES client/runtime/trace_test.cc LINK cubinet::launch)

if(TARGET cubinet-opt)
  find_program(LIT_PROGRAM NAMES lit lit.py HINTS ${CUBINET_LLVM_ROOT}/bin ${CUBINET_LLVM_ROOT}/build/utils/lit REQUIRED)
  add_test(NAME lit COMMAND ${LIT_PROGRAM} -v ${CMAKE_CURRENT_SOURCE_DIR}/lit
    -Dscratch=${CMAKE_CURRENT_BINARY_DIR}/lit -Dpath=${PROJECT_BINARY_DIR}/bin:${CUBINET_LLVM_ROOT}/bin)
endif()

# pytest runs these.
add_library(launch_checks OBJECT client/runtime/launch_checks_test.cc)
target_link_libraries(launch_checks PUBLIC cubinet::runtime_shared cubinet::test_support)
_cubinet_own_code(launch_checks)
cubinet_program(fake_launch_test SOURCES client/runtime/fake_launch_test.cc LINK launch_checks fake_cuda)
cubinet_program(gpu_launch_test SOURCES gpu/launch_effects_test.cc LINK launch_checks)
cubinet_program(fetch_kernels SOURCES support/fetch_kernels.cc LINK cubinet::client cubinet::runtime)
cubinet_program(read_only_disk SOURCES support/read_only_disk.cc)
cubinet_program(without_syscalls SOURCES support/without_syscalls.cc LINK deps::seccomp)
