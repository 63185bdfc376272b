cmake_minimum_required(VERSION 3.25)
project(example_ops C)

find_package(cubinet CONFIG REQUIRED)
set(SIGNING_KEY release.key CACHE STRING "The private key that signs the bundle")
set(MIRROR "" CACHE STRING "With this URL the wheel has only an index, and fetches its code there")
if(MIRROR)
  set(index_only ARGUMENTS --index-only)
  file(WRITE ${PROJECT_BINARY_DIR}/mirror.txt ${MIRROR})
  install(FILES ${PROJECT_BINARY_DIR}/mirror.txt DESTINATION example_ops)
endif()
cubinet_add_bundle(kernels MANIFEST kernels/kernels.toml LOCKED SIGN ${SIGNING_KEY} ${index_only})

add_library(ops MODULE ops.c)
target_link_libraries(ops PRIVATE cubinet::runtime)

install(TARGETS ops DESTINATION example_ops)
install(FILES ${kernels_BUNDLE} release.pub DESTINATION example_ops)
