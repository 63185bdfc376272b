# Programs that need glibc 2.28 and nothing else: the compiler of manylinux.cmake, with Debian's
# static libraries. tools/portable_curl builds the one library that Debian has in no usable form.
add_link_options($<$<LINK_LANGUAGE:CXX>:-static-libstdc++> -static-libgcc)

add_library(newer_glibc STATIC ${CMAKE_CURRENT_LIST_DIR}/newer_glibc.c)
target_compile_options(newer_glibc PRIVATE -fvisibility=hidden)
# Last, since every other library may need it.
string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " ${PROJECT_BINARY_DIR}/libnewer_glibc.a -lpthread -ldl -lrt")
link_libraries($<BUILD_INTERFACE:newer_glibc>)

if(CUBINET_CLIENT)
  cubinet_dependency(portable_curl LIBRARIES curl_minimal ssl crypto)
  target_link_libraries(deps::curl INTERFACE deps::portable_curl)
  target_compile_definitions(deps::curl INTERFACE CUBINET_CURL_IS_LINKED)
endif()
if(NOT CUBINET_WITH_SERVER)
  return()
endif()

cubinet_dependency(portable_rocksdb LIBRARIES rocksdb bz2 gflags lz4 snappy z zstd)
target_link_libraries(deps::rocksdb INTERFACE deps::portable_rocksdb)

# Debian has these two as headers and shared libraries only.
target_compile_definitions(deps::spdlog INTERFACE FMT_HEADER_ONLY SPDLOG_FMT_EXTERNAL)

if(CUBINET_LLVM)
  file(GLOB archives ${CUBINET_LLVM_ROOT}/lib/libMLIR*.a ${CUBINET_LLVM_ROOT}/lib/libLLVM*.a)
  cubinet_dependency(below_llvm LIBRARIES z zstd)
  list(JOIN archives "," group)
  target_link_libraries(deps::mlir INTERFACE "-Wl,--start-group,${group},--end-group" deps::below_llvm)
  # In a request's key, this stands for the libraries.
  execute_process(COMMAND dpkg-query -W "-f=\${Package} \${Version} " libmlir-22-dev llvm-22-dev
    OUTPUT_VARIABLE packages COMMAND_ERROR_IS_FATAL ANY)
  target_compile_definitions(deps::mlir INTERFACE "CUBINET_LLVM_PACKAGES=\"${packages}\"")
endif()
