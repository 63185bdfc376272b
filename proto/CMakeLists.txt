# Generated code. The services are apart, so that a user of the messages needs no gRPC.
cubinet_proto(messages ROOT .
  FILES cubinet/health.proto cubinet/reflection.proto cubinet/stored/plans.proto
        cubinet/stored/requests.proto cubinet/v1/plan.proto cubinet/v1/types.proto cubinet/v1/service.proto)
cubinet_proto(service_stubs GRPC ROOT . FILES cubinet/v1/service.proto)
target_link_libraries(cubinet_service_stubs PUBLIC cubinet::messages)

cubinet_library(convert PUBLIC cubinet::request cubinet::messages)

if(CUBINET_WITH_SERVER)
  cubinet_proto(fleet_messages ROOT . FILES cubinet/fleet/v1/fleet.proto)
  target_link_libraries(cubinet_fleet_messages PUBLIC cubinet::messages)
  cubinet_proto(fleet_stubs GRPC ROOT . FILES cubinet/fleet/v1/fleet.proto)
  target_link_libraries(cubinet_fleet_stubs PUBLIC cubinet::fleet_messages)
endif()
