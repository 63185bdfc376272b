# The value types need no protobuf, so that the runtime can use them.
cubinet_library(types
  SOURCES artifact.cc catalog.cc digest.cc explanation.cc format.cc host.cc normalize.cc nvcc_options.cc ptxas_options.cc
          release.cc request_key.cc target.cc target_limits.cc
  PUBLIC cubinet::base
  PRIVATE deps::crypto)
target_include_directories(cubinet_types PUBLIC include)

if(NOT CUBINET_CLIENT)
  return()
endif()

cubinet_proto(messages ROOT .
  FILES cubinet/stored/requests.proto cubinet/v1/types.proto cubinet/v1/service.proto)
cubinet_proto(service_stubs GRPC ROOT . FILES cubinet/v1/service.proto)
target_link_libraries(cubinet_service_stubs PUBLIC cubinet::messages)

cubinet_library(convert SOURCES convert.cc convert_service.cc stored_request.cc
  PUBLIC cubinet::types cubinet::messages)

cubinet_library(grants SOURCES grants.cc PUBLIC cubinet::types)
target_include_directories(cubinet_grants SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
