find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

cubinet_library(test_support
  SOURCES support/test_support.cc
  PUBLIC cubinet::types GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(cubinet_test_support PRIVATE CUBINET_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
# Tests spend their time in compilers, so optimising them would only slow the build.
target_compile_options(cubinet_test_support PUBLIC -O0)

function(cubinet_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINK")
  cubinet_program(${name} SOURCES ${ARG_SOURCES} LINK cubinet::test_support ${ARG_LINK})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=300")
endfunction()

cubinet_test(base_test SOURCES base/base_test.cc)
cubinet_test(proto_test SOURCES proto/request_test.cc proto/target_test.cc LINK cubinet::convert)
cubinet_test(formats_test SOURCES formats/code_readers_test.cc formats/cpp_source_test.cc
  LINK cubinet::compiler cubinet::formats)
cubinet_test(compiler_test SOURCES compiler/sandbox_test.cc compiler/tool_log_test.cc
  LINK cubinet::compiler)
cubinet_test(cache_test SOURCES cache/store_test.cc LINK cubinet::cache)
cubinet_test(client_test SOURCES client/source_tree_test.cc LINK cubinet::client)
cubinet_test(runtime_test SOURCES client/choose_test.cc LINK cubinet::runtime)

# pytest runs these.
cubinet_program(launch_test SOURCES gpu/launch_test.cc
  LINK cubinet::client cubinet::formats cubinet::runtime cubinet::test_support)
cubinet_program(without_syscalls SOURCES support/without_syscalls.cc LINK deps::seccomp)
