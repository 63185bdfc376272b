cubinet_library(agent PUBLIC cubinet::stand_ins PRIVATE cubinet::fetcher cubinet::formats)
cubinet_embed(cubinet_agent PythonHooks ${PROJECT_SOURCE_DIR}/client/python/cubinet/_hooks)

# Our libnvrtc, once for each soname. It needs the file `real/SONAME` beside it, so the loader finds
# there every function that ours lacks. A library of that name stands in while ours is linked.
file(CONFIGURE OUTPUT nothing.c CONTENT "")
foreach(major 12 13)
  set(soname libnvrtc.so.${major})
  # In files, since each generator and release of CMake quotes a dollar sign in its own way.
  # They are given with -Wl, since after LINKER: clang would read them as its own options.
  set(flags ${CMAKE_CURRENT_BINARY_DIR}/${soname}.flags)
  file(CONFIGURE OUTPUT ${flags}.real CONTENT "-soname $ORIGIN/real/${soname}")
  # NVRTC inherits this search path, and finds its builtins by it.
  file(CONFIGURE OUTPUT ${flags} CONTENT "--disable-new-dtags -rpath $ORIGIN/real")

  add_library(real_nvrtc${major} SHARED ${CMAKE_CURRENT_BINARY_DIR}/nothing.c)
  set_target_properties(real_nvrtc${major} PROPERTIES NO_SONAME ON)
  target_link_options(real_nvrtc${major} PRIVATE -fno-sanitize=all "-Wl,@${flags}.real")

  set(versions ${CMAKE_CURRENT_BINARY_DIR}/${soname}.map)
  file(CONFIGURE OUTPUT ${versions} CONTENT "${soname} { global: nvrtc*; local: *; };")
  add_library(nvrtc${major} MODULE ${PROJECT_SOURCE_DIR}/client/libnvrtc/agent_pool.cc
    ${PROJECT_SOURCE_DIR}/client/libnvrtc/libnvrtc.cc ${PROJECT_SOURCE_DIR}/core/request/nvrtc_call.cc)
  _cubinet_own_code(nvrtc${major})
  add_dependencies(nvrtc${major} real_nvrtc${major})
  target_compile_definitions(nvrtc${major} PRIVATE CUBINET_SONAME="${soname}" CUBINET_NVRTC_MAJOR=${major})
  target_compile_options(nvrtc${major} PRIVATE -fno-sanitize=all)
  target_link_libraries(nvrtc${major} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(nvrtc${major} PRIVATE -s -fno-sanitize=all -static-libstdc++ -static-libgcc
    "LINKER:-soname,${soname},--version-script=${versions},--no-undefined,-z,nodelete"
    "-Wl,@${flags}"
    "LINKER:--no-as-needed,$<TARGET_FILE:real_nvrtc${major}>,--as-needed")
  cubinet_embed_library(cubinet_agent Nvrtc${major}Library nvrtc${major})
endforeach()
