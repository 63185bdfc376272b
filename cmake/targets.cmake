function(_cubinet_own_code target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE CUBINET_VERSION="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
    $<$<BOOL:${CUBINET_WERROR}>:-Werror>
    # GCC 12 reports these inside its own standard library.
    $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict -Wno-maybe-uninitialized>)
endfunction()

# Sets ARG_SOURCES, unless the caller gave it, to the .cc files of the current folder less ARG_EXCEPT.
macro(_cubinet_find_sources)
  if(NOT ARG_SOURCES)
    file(GLOB ARG_SOURCES CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
    list(REMOVE_ITEM ARG_SOURCES ${ARG_EXCEPT})
  endif()
endmacro()

# Defines cubinet::NAME, by default from the current folder's sources. With OBJECT, a program gets
# all of them, and not only those that it calls.
function(cubinet_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "OBJECT" "" "SOURCES;EXCEPT;PUBLIC;PRIVATE")
  _cubinet_find_sources()
  if(ARG_OBJECT)
    add_library(cubinet_${name} OBJECT ${ARG_SOURCES})
  else()
    add_library(cubinet_${name} STATIC ${ARG_SOURCES})
  endif()
  add_library(cubinet::${name} ALIAS cubinet_${name})
  target_link_libraries(cubinet_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  target_compile_features(cubinet_${name} PUBLIC cxx_std_20)
  _cubinet_own_code(cubinet_${name})
endfunction()

function(cubinet_program name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;EXCEPT;LINK")
  _cubinet_find_sources()
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LINK} Threads::Threads ${CMAKE_DL_LIBS})
  _cubinet_own_code(${name})
endfunction()

# Defines cubinet::NAME from .proto FILES below ROOT: their messages, or with GRPC their services.
function(cubinet_proto name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "GRPC" "ROOT" "FILES")
  cmake_path(ABSOLUTE_PATH ARG_ROOT NORMALIZE)
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  if(ARG_GRPC)
    set(suffix grpc.pb)
    set(flags --grpc_out=${out} --plugin=protoc-gen-grpc=${GRPC_PLUGIN_PROGRAM})
    set(runtime deps::grpc)
  else()
    set(suffix pb)
    set(flags --cpp_out=${out})
    set(runtime deps::protobuf)
  endif()
  list(TRANSFORM ARG_FILES REPLACE "(.+)proto$" "${out}/\\1${suffix}.cc" OUTPUT_VARIABLE sources)
  list(TRANSFORM sources REPLACE "cc$" "h" OUTPUT_VARIABLE headers)
  list(TRANSFORM ARG_FILES PREPEND ${ARG_ROOT}/ OUTPUT_VARIABLE inputs)
  add_custom_command(OUTPUT ${sources} ${headers}
    COMMAND ${PROTOC_PROGRAM} -I. ${flags} ${ARG_FILES}
    WORKING_DIRECTORY ${ARG_ROOT} DEPENDS ${inputs} VERBATIM)
  add_library(cubinet_${name} STATIC ${sources})
  add_library(cubinet::${name} ALIAS cubinet_${name})
  target_include_directories(cubinet_${name} SYSTEM PUBLIC ${out})
  target_link_libraries(cubinet_${name} PUBLIC ${runtime})
endfunction()

# Adds to TARGET a function `std::map<std::string, std::string> cubinet::FUNCTION()` that returns
# the text files below FOLDER by their relative paths.
function(cubinet_embed target function folder)
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  list(FILTER names EXCLUDE REGEX __pycache__)
  set(entries "")
  foreach(name IN LISTS names)
    file(READ ${folder}/${name} text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/generated/${function}.cc)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded_files.cc.in ${source} @ONLY)
  target_sources(${target} PRIVATE ${source})
endfunction()

# Adds to TARGET a function `std::string_view cubinet::FUNCTION()` that returns the bytes of the
# shared library LIBRARY, a target of the same folder. It then need not be installed or found.
function(cubinet_embed_library target function library)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/lib${library}.so)
  set(source ${PROJECT_BINARY_DIR}/generated/${function}.cc)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded_library.cc.in ${source} @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
  add_dependencies(${target} ${library})
endfunction()
