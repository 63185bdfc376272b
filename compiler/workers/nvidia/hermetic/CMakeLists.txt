if(CUBINET_PORTABLE)
  # The headers of glibc 2.28 would define stat() and others inline, which these files replace.
  add_compile_definitions(__NO_INLINE__)
endif()

# Libraries that are preloaded into NVIDIA's programs. The worker carries their bytes, and hands them
# over as files in memory, so they need not be visible in the sandbox.
add_library(fixed_heap MODULE fixed_heap.cc)
_cubinet_own_code(fixed_heap)
target_compile_definitions(fixed_heap PRIVATE CUBINET_PRELOADED=true)
target_compile_options(fixed_heap PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(fixed_heap PRIVATE -fno-sanitize=all)
add_library(file_shim MODULE file_shim.cc step_channel.cc)
_cubinet_own_code(file_shim)
target_compile_options(file_shim PRIVATE -U_FORTIFY_SOURCE)
target_link_libraries(file_shim PRIVATE $<TARGET_FILE:cubinet_base> deps::absl_without_cord)
target_link_options(file_shim PRIVATE -s -static-libstdc++ LINKER:--exclude-libs,ALL,--no-undefined)
add_dependencies(file_shim cubinet_base)
set(step_sources step_shim.cc step_channel.cc fixed_mappings.cc)
add_library(step_shim MODULE ${step_sources})
add_library(front_end_shim MODULE front_end_shim.cc ${step_sources})
foreach(shim step_shim front_end_shim)
  _cubinet_own_code(${shim})
  target_compile_options(${shim} PRIVATE
    -U_FORTIFY_SOURCE -fno-exceptions -fno-sanitize=all -fvisibility=hidden)
  target_link_options(${shim} PRIVATE -s -fno-sanitize=all LINKER:--as-needed,--no-undefined)
  # A step gets only its own program's libraries. Before glibc 2.34, libpthread has some of libc's
  # functions too, so libc must come first, and g++ would move a plain -lc to the end.
  target_link_libraries(${shim} PRIVATE -Wl,-lc)
endforeach()
target_link_libraries(fixed_heap PRIVATE -Wl,-lc)
add_library(tile_shim MODULE tile_shim.cc)
_cubinet_own_code(tile_shim)
target_compile_options(tile_shim PRIVATE -U_FORTIFY_SOURCE -fno-sanitize=all)
target_link_libraries(tile_shim PRIVATE ${CMAKE_DL_LIBS})
target_link_options(tile_shim PRIVATE -s -static-libstdc++ -fno-sanitize=all
  LINKER:--exclude-libs,ALL,--no-undefined)

cubinet_library(hermetic OBJECT EXCEPT file_shim.cc front_end_shim.cc ${step_sources} tile_shim.cc
  PUBLIC cubinet::job)
cubinet_embed(cubinet_hermetic WrittenNvrtcHeaders nvrtc_headers)
cubinet_embed(cubinet_hermetic OwnHeaders own_headers)
cubinet_embed_library(cubinet_hermetic FileShimLibrary file_shim)
cubinet_embed_library(cubinet_hermetic FixedHeapLibrary fixed_heap)
cubinet_embed_library(cubinet_hermetic FrontEndShimLibrary front_end_shim)
cubinet_embed_library(cubinet_hermetic StepShimLibrary step_shim)
cubinet_embed_library(cubinet_hermetic TileShimLibrary tile_shim)
target_compile_definitions(cubinet_hermetic PRIVATE CUBINET_PRELOADED=false)
# NVIDIA's libraries must call the worker's own versions of these.
foreach(function __xstat calloc fopen fopen64 free getcwd getpid malloc mkstemp mmap realloc stat time)
  target_link_options(cubinet_hermetic INTERFACE LINKER:--export-dynamic-symbol=${function})
endforeach()
