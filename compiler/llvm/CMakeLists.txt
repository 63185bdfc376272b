set(CUBINET_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "Where LLVM and MLIR 22 are installed")
find_path(MLIR_INCLUDE_DIR mlir/IR/MLIRContext.h HINTS ${CUBINET_LLVM_ROOT}/include)
find_path(LLVM_INCLUDE_DIR llvm/IR/Module.h HINTS ${CUBINET_LLVM_ROOT}/include)
find_library(MLIR_LIBRARY MLIR HINTS ${CUBINET_LLVM_ROOT}/lib)
find_library(LLVM_LIBRARY NAMES LLVM-22 LLVM HINTS ${CUBINET_LLVM_ROOT}/lib)
if(NOT (MLIR_INCLUDE_DIR AND LLVM_INCLUDE_DIR AND MLIR_LIBRARY AND LLVM_LIBRARY))
  message(FATAL_ERROR "LLVM and MLIR 22 are not in ${CUBINET_LLVM_ROOT}. Install libmlir-22-dev and "
    "llvm-22-dev, set CUBINET_LLVM_ROOT, or configure with -DCUBINET_LLVM=OFF.")
endif()

cubinet_program(cubinet-worker-llvm
  SOURCES codegen.cc device_module.cc dynamic_shared.cc float_mode.cc lower_vectors.cc main.cc
          mlir_dialects.cc mlir_pipeline.cc mlir_stage.cc settings.cc
  LINK cubinet::worker ${MLIR_LIBRARY} ${LLVM_LIBRARY})
target_include_directories(cubinet-worker-llvm SYSTEM PRIVATE ${MLIR_INCLUDE_DIR} ${LLVM_INCLUDE_DIR})
# MLIR tells types apart by the addresses of symbols, which must be shared with its library.
set_target_properties(cubinet-worker-llvm PROPERTIES CXX_VISIBILITY_PRESET default)
# The work is done in the libraries; optimising this glue would only slow the build.
target_compile_options(cubinet-worker-llvm PRIVATE -O1)
