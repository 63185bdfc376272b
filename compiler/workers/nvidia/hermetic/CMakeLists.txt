if(CUBINET_PORTABLE)
  # The headers of glibc 2.28 would define stat() and others inline, which these files replace.
  add_compile_definitions(__NO_INLINE__)
endif()

# Three libraries that are preloaded into NVIDIA's programs. The worker carries their bytes.
add_library(fixed_heap MODULE fixed_heap.cc)
_cubinet_own_code(fixed_heap)
target_compile_definitions(fixed_heap PRIVATE CUBINET_PRELOADED=true)
target_compile_options(fixed_heap PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(fixed_heap PRIVATE -fno-sanitize=all)
add_library(file_shim MODULE file_shim.cc fixed_mappings.cc)
_cubinet_own_code(file_shim)
target_compile_options(file_shim PRIVATE -U_FORTIFY_SOURCE)
target_link_libraries(file_shim PRIVATE $<TARGET_FILE:cubinet_base> deps::absl_without_cord)
target_link_options(file_shim PRIVATE -s -static-libstdc++ LINKER:--exclude-libs,ALL,--no-undefined)
add_dependencies(file_shim cubinet_base)
add_library(step_shim MODULE step_shim.cc fixed_mappings.cc)
_cubinet_own_code(step_shim)
target_compile_options(step_shim PRIVATE -U_FORTIFY_SOURCE -fno-exceptions -fno-sanitize=all)
target_link_options(step_shim PRIVATE -s -fno-sanitize=all LINKER:--as-needed,--no-undefined)
# A step gets only its own program's libraries. Before glibc 2.34, libpthread has some of libc's
# functions too, so libc must come first, and g++ would move a plain -lc to the end.
target_link_libraries(step_shim PRIVATE -Wl,-lc)
target_link_libraries(fixed_heap PRIVATE -Wl,-lc)
set(step_shim_file ${CMAKE_CURRENT_BINARY_DIR}/libstep_shim.so)
set(fixed_heap_file ${CMAKE_CURRENT_BINARY_DIR}/libfixed_heap.so)
set(file_shim_file ${CMAKE_CURRENT_BINARY_DIR}/libfile_shim.so)
set_source_files_properties(preloaded_libraries.cc PROPERTIES
  OBJECT_DEPENDS "${fixed_heap_file};${file_shim_file};${step_shim_file}"
  COMPILE_DEFINITIONS "CUBINET_FIXED_HEAP_FILE=\"${fixed_heap_file}\";CUBINET_FILE_SHIM_FILE=\"${file_shim_file}\";CUBINET_STEP_SHIM_FILE=\"${step_shim_file}\"")

cubinet_library(hermetic OBJECT EXCEPT file_shim.cc fixed_mappings.cc step_shim.cc PUBLIC cubinet::job)
cubinet_embed(cubinet_hermetic WrittenNvrtcHeaders nvrtc_headers)
cubinet_embed(cubinet_hermetic OwnHeaders own_headers)
add_dependencies(cubinet_hermetic file_shim fixed_heap step_shim)
target_compile_definitions(cubinet_hermetic PRIVATE CUBINET_PRELOADED=false)
# NVIDIA's libraries must call the worker's own versions of these.
foreach(function __xstat calloc fopen fopen64 free getcwd getpid malloc mkstemp mmap realloc stat time)
  target_link_options(cubinet_hermetic INTERFACE LINKER:--export-dynamic-symbol=${function})
endforeach()
