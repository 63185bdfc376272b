# cubinet_add_bundle(NAME MANIFEST file [OUTPUT file] [TARGETS sm_90a...] [LOCKED] [SIGN key]
#                    [ARGUMENTS ...] [DEPENDS ...])
#
# Defines a target NAME, built by default, that runs `cubinet build` whenever the manifest or a source or
# header that it read has changed. OUTPUT defaults to NAME.bundle in the current binary folder, and its
# full path is left in NAME_BUNDLE. When cross-compiling, the kernels are built for the target's host.
function(cubinet_add_bundle name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "LOCKED" "MANIFEST;OUTPUT;SIGN" "TARGETS;ARGUMENTS;DEPENDS")
  if(NOT ARG_MANIFEST OR ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "write cubinet_add_bundle(${name} MANIFEST kernels.toml ...)")
  endif()
  if(TARGET cubinet AND NOT CMAKE_CROSSCOMPILING)
    set(program cubinet)
    if(TARGET cubinetd)
      list(APPEND ARG_DEPENDS cubinetd)
    endif()
  else()
    find_program(CUBINET_PROGRAM cubinet NO_CMAKE_FIND_ROOT_PATH NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
    if(NOT CUBINET_PROGRAM AND NOT CMAKE_CROSSCOMPILING)
      find_program(CUBINET_PROGRAM cubinet HINTS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../bin)
    endif()
    if(NOT CUBINET_PROGRAM)
      message(FATAL_ERROR "`cubinet` is not on PATH; put it there, or set CUBINET_PROGRAM")
    endif()
    set(program ${CUBINET_PROGRAM})
  endif()

  if(NOT ARG_OUTPUT)
    set(ARG_OUTPUT ${name}.bundle)
  endif()
  cmake_path(ABSOLUTE_PATH ARG_OUTPUT BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} NORMALIZE)
  cmake_path(ABSOLUTE_PATH ARG_MANIFEST NORMALIZE)
  cmake_path(GET ARG_OUTPUT PARENT_PATH folder)
  foreach(target IN LISTS ARG_TARGETS)
    list(APPEND ARG_ARGUMENTS --target ${target})
  endforeach()
  if(ARG_LOCKED)
    list(APPEND ARG_ARGUMENTS --locked)
  endif()
  if(ARG_SIGN)
    cmake_path(ABSOLUTE_PATH ARG_SIGN NORMALIZE)
    list(APPEND ARG_ARGUMENTS --sign ${ARG_SIGN})
  endif()
  if(CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_PROCESSOR)
    list(APPEND ARG_ARGUMENTS --host ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
  endif()

  add_custom_command(OUTPUT ${ARG_OUTPUT}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${program} build ${ARG_MANIFEST} -o ${ARG_OUTPUT} --depfile ${ARG_OUTPUT}.d ${ARG_ARGUMENTS}
    DEPENDS ${ARG_MANIFEST} ${program} ${ARG_DEPENDS}
    DEPFILE ${ARG_OUTPUT}.d
    COMMENT "Building the bundle ${name}" USES_TERMINAL VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${ARG_OUTPUT})
  set(${name}_BUNDLE ${ARG_OUTPUT} PARENT_SCOPE)
endfunction()
