cmake_minimum_required(VERSION 3.25)
project(example_ops C)

find_package(cubinet CONFIG REQUIRED)
set(SIGNING_KEY release.key CACHE STRING "The private key that signs the bundle")
cubinet_add_bundle(kernels MANIFEST kernels/kernels.toml LOCKED SIGN ${SIGNING_KEY})

add_library(ops MODULE ops.c)
target_link_libraries(ops PRIVATE cubinet::runtime)

install(TARGETS ops DESTINATION example_ops)
install(FILES ${kernels_BUNDLE} release.pub DESTINATION example_ops)
