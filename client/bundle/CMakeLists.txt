set(index_header ${PROJECT_BINARY_DIR}/generated/bundle_generated.h)
add_custom_command(OUTPUT ${index_header}
  COMMAND ${FLATC_PROGRAM} --cpp -o ${PROJECT_BINARY_DIR}/generated
          ${CMAKE_CURRENT_SOURCE_DIR}/bundle.fbs
  DEPENDS bundle.fbs VERBATIM)

cubinet_library(bundle PUBLIC cubinet::types PRIVATE cubinet::formats deps::sodium)
target_sources(cubinet_bundle PRIVATE ${index_header})
target_include_directories(cubinet_bundle SYSTEM PRIVATE
  ${PROJECT_BINARY_DIR}/generated ${FLATBUFFERS_INCLUDE_DIR})
