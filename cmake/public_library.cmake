# A program that links one of our libraries in another project finds cubinetd and the workers here.
set(CUBINET_PROGRAM_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
configure_file(cmake/program_directory.cc.in generated/program_directory.cc @ONLY)

# Adds to the list `parts` the internal library cubinet_NAME, and all those that it links.
function(_cubinet_collect_parts name)
  get_target_property(type cubinet_${name} TYPE)
  if(name IN_LIST parts OR NOT type STREQUAL STATIC_LIBRARY)
    return()
  endif()
  list(APPEND parts ${name})
  get_target_property(linked cubinet_${name} LINK_LIBRARIES)
  foreach(library IN LISTS linked)
    if(library MATCHES "^cubinet::(.+)")
      _cubinet_collect_parts(${CMAKE_MATCH_1})
    endif()
  endforeach()
  set(parts ${parts} PARENT_SCOPE)
endfunction()

# Makes libcubinet_NAME.a and libcubinet_NAME.so from the objects of cubinet::NAME and all that it links,
# and installs them with their HEADERS and a pkg-config file. They use the system's Abseil, which is part
# of their interface, and its pkg-config MODULES.
function(cubinet_public_library name)
  if(CUBINET_PORTABLE)
    # They share Abseil with their user, so they are for the system that built them.
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "COMPONENT;DESCRIPTION" "MODULES;HEADERS")
  set(parts "")
  _cubinet_collect_parts(${name})
  list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:cubinet_\\0>" OUTPUT_VARIABLE objects)
  list(TRANSFORM parts PREPEND cubinet_)
  list(APPEND ARG_MODULES absl_str_format libcrypto liblz4 libzstd)
  list(APPEND ARG_HEADERS ${PROJECT_SOURCE_DIR}/core/types/include/)
  pkg_check_modules(public_absl REQUIRED QUIET IMPORTED_TARGET GLOBAL absl_statusor)
  pkg_check_modules(needs_${name} REQUIRED QUIET IMPORTED_TARGET ${ARG_MODULES})

  add_library(cubinet_${name}_archive STATIC ${objects})
  add_library(cubinet_${name}_shared SHARED ${objects})
  add_library(cubinet::${name}_shared ALIAS cubinet_${name}_shared)
  foreach(target cubinet_${name}_archive cubinet_${name}_shared)
    add_dependencies(${target} ${parts})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME cubinet_${name} LINKER_LANGUAGE CXX
      ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  endforeach()
  # Their headers expose the layouts of structs, which any release may change.
  set_target_properties(cubinet_${name}_shared PROPERTIES SOVERSION ${PROJECT_VERSION})
  target_link_libraries(cubinet_${name}_shared
    PUBLIC PkgConfig::public_absl PRIVATE PkgConfig::needs_${name} deps::demangler)
  target_link_options(cubinet_${name}_shared PRIVATE LINKER:--no-undefined,--exclude-libs,ALL)
  target_include_directories(cubinet_${name}_shared INTERFACE ${ARG_HEADERS})
  target_compile_features(cubinet_${name}_shared INTERFACE cxx_std_20)
  if(NOT PROJECT_IS_TOP_LEVEL)
    foreach(target cubinet_${name} cubinet_${name}_shared)
      target_sources(${target} INTERFACE ${PROJECT_BINARY_DIR}/generated/program_directory.cc)
    endforeach()
  endif()

  list(JOIN ARG_MODULES " " modules)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/library.pc.in cubinet-${name}.pc @ONLY)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/library.cmake.in cubinet-${name}.cmake @ONLY)
  set(where COMPONENT ${ARG_COMPONENT} DESTINATION)
  install(TARGETS cubinet_${name}_archive cubinet_${name}_shared ${where} lib)
  install(DIRECTORY ${ARG_HEADERS} ${where} include)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cubinet-${name}.pc ${where} lib/pkgconfig)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cubinet-${name}.cmake
    ${PROJECT_SOURCE_DIR}/cmake/program_directory.cc.in ${where} lib/cmake/cubinet)
endfunction()
