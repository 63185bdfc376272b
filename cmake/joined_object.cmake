add_library(deps::stdcxx INTERFACE IMPORTED)
target_link_libraries(deps::stdcxx INTERFACE -l:libstdc++.a)

# Links the static libraries PARTS and all that they need, the C++ library too, into NAME.o in the
# current binary folder, and defines a target NAME that makes it. Its only global symbols are the
# functions that the file API declares on lines that start with MARK. So it fits into any program or
# shared library, beside any other Abseil, zstd, OpenSSL or libstdc++.
function(cubinet_joined_object name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "API;MARK" "PARTS")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARG_API})
  file(STRINGS ${ARG_API} lines REGEX "^${ARG_MARK} ")
  string(REGEX MATCHALL " cu[A-Za-z0-9_]+\\(" api "${lines}")
  list(TRANSFORM api REPLACE " (.+)\\(" "\\1")
  list(TRANSFORM api PREPEND "LINKER:--undefined=" OUTPUT_VARIABLE roots)

  # With -r this "executable" is an object file, which holds what the API's functions reach. CMake
  # wants a source for every target, so it gets an empty one.
  file(CONFIGURE OUTPUT nothing.cc CONTENT "")
  add_executable(${name}_linked ${CMAKE_CURRENT_BINARY_DIR}/nothing.cc)
  foreach(part IN LISTS ARG_PARTS)
    target_link_libraries(${name}_linked PRIVATE $<TARGET_FILE:cubinet_${part}>)
    add_dependencies(${name}_linked cubinet_${part})
  endforeach()
  target_link_libraries(${name}_linked PRIVATE
    deps::absl_without_cord deps::crypto deps::demangler deps::lz4 deps::sodium deps::zstd deps::stdcxx)
  target_link_options(${name}_linked PRIVATE -r -nostdlib ${roots}
    LINKER:-d,--force-group-allocation,-T,${PROJECT_SOURCE_DIR}/cmake/joined.ld)
  # The portable build ends each link with these. With -r that would copy glibc's archives in.
  set(CMAKE_CXX_STANDARD_LIBRARIES "" PARENT_SCOPE)
  set_target_properties(${name}_linked PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

  add_custom_command(OUTPUT ${name}.o
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOBJCOPY=${CMAKE_OBJCOPY} "-DKEEP=${api}"
            -DFROM=$<TARGET_FILE:${name}_linked> -DTO=${name}.o
            -P ${PROJECT_SOURCE_DIR}/cmake/hide_symbols.cmake
    DEPENDS ${name}_linked ${PROJECT_SOURCE_DIR}/cmake/hide_symbols.cmake VERBATIM)
  add_custom_target(${name} DEPENDS ${name}.o)
endfunction()
