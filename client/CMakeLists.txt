add_subdirectory(runtime)
add_subdirectory(rpc)
add_subdirectory(cli)
