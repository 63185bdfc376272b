# The runtime needs only these.
add_subdirectory(base)
add_subdirectory(types)
add_subdirectory(formats)

if(CUBINET_CLIENT)
  add_subdirectory(access)
  add_subdirectory(command_line)
  add_subdirectory(http)
  add_subdirectory(request)
  add_subdirectory(toolchain)
endif()
