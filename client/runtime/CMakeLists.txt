cubinet_library(launch PUBLIC cubinet::bundle PRIVATE cubinet::formats)
target_include_directories(cubinet_launch PUBLIC include)

# What users link.
cubinet_joined_object(cubinet_runtime_object API include/cubinet/runtime_c.h MARK CUBINET_API
  PARTS launch bundle formats types base)
set(object ${CMAKE_CURRENT_BINARY_DIR}/cubinet_runtime_object.o)
add_library(cubinet_runtime STATIC ${object})
add_library(cubinet_runtime_shared SHARED ${object})
foreach(name runtime runtime_shared)
  add_library(cubinet::${name} ALIAS cubinet_${name})
  add_dependencies(cubinet_${name} cubinet_runtime_object)
  target_include_directories(cubinet_${name} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
  target_link_libraries(cubinet_${name} PRIVATE m pthread ${CMAKE_DL_LIBS})
  set_target_properties(cubinet_${name} PROPERTIES
    LINKER_LANGUAGE C OUTPUT_NAME cubinet_runtime EXPORT_NAME ${name}
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endforeach()
set_target_properties(cubinet_runtime_shared PROPERTIES SOVERSION 1)
# It is never unloaded, since it has a fork handler and the driver holds its code.
target_link_options(cubinet_runtime_shared PRIVATE -s
  LINKER:--no-undefined,-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

install(TARGETS cubinet_runtime cubinet_runtime_shared EXPORT cubinet DESTINATION lib
  COMPONENT runtime)
install(DIRECTORY include/ DESTINATION include COMPONENT runtime)
# For sources that plain nvcc compiles too.
install(FILES ${PROJECT_SOURCE_DIR}/compiler/workers/nvidia/hermetic/own_headers/cubinet/trace.cuh
  DESTINATION include/cubinet COMPONENT runtime)
install(EXPORT cubinet NAMESPACE cubinet:: FILE cubinet-targets.cmake DESTINATION lib/cmake/cubinet
  COMPONENT runtime)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/cubinet-config.cmake ${PROJECT_SOURCE_DIR}/cmake/add_bundle.cmake
  DESTINATION lib/cmake/cubinet COMPONENT runtime)
