if(NOT CUBINET_CLIENT)
  message(FATAL_ERROR "CUBINET_PYTHON needs CUBINET_CLIENT: the package runs `cubinet`")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# It holds the runtime alone. All that needs gRPC runs the `cubinet` in the package's bin/.
nanobind_add_module(cubinet_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  arguments.cc errors.cc fetcher.cc kernel.cc module.cc python_side.cc streams.cc)
_cubinet_own_code(cubinet_native)
target_link_libraries(cubinet_native PRIVATE cubinet::runtime)
target_link_options(cubinet_native PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set(package ${PROJECT_BINARY_DIR}/python/cubinet)
set_target_properties(cubinet_native PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

# With BUILD/python on its path, Python imports the checkout.
file(MAKE_DIRECTORY ${package}/_hooks)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/cubinet cubinet/*.py cubinet/*.pyi cubinet/py.typed)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/cubinet/${module} ${package}/${module} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../bin ${package}/bin SYMBOLIC)

set(programs cubinet)
if(CUBINET_WITH_SERVER)
  list(APPEND programs cubinetd cubinet-worker-nvidia)
endif()
if(TARGET cubinet-worker-llvm)
  list(APPEND programs cubinet-worker-llvm)
endif()
add_custom_target(python_package DEPENDS cubinet_native ${programs})
install(TARGETS cubinet_native DESTINATION cubinet COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS ${programs} DESTINATION cubinet/bin COMPONENT python EXCLUDE_FROM_ALL)
