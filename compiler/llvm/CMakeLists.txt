set(CUBINET_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "Where LLVM and MLIR 22 are installed")
find_path(MLIR_INCLUDE_DIR mlir/IR/MLIRContext.h HINTS ${CUBINET_LLVM_ROOT}/include)
find_path(LLVM_INCLUDE_DIR llvm/IR/Module.h HINTS ${CUBINET_LLVM_ROOT}/include)
find_library(MLIR_LIBRARY MLIR HINTS ${CUBINET_LLVM_ROOT}/lib)
find_library(LLVM_LIBRARY NAMES LLVM-22 LLVM HINTS ${CUBINET_LLVM_ROOT}/lib)
if(NOT (MLIR_INCLUDE_DIR AND LLVM_INCLUDE_DIR AND MLIR_LIBRARY AND LLVM_LIBRARY))
  message(FATAL_ERROR "LLVM and MLIR 22 are not in ${CUBINET_LLVM_ROOT}. Install libmlir-22-dev and "
    "llvm-22-dev, set CUBINET_LLVM_ROOT, or configure with -DCUBINET_LLVM=OFF.")
endif()

cubinet_library(mlir_passes
  SOURCES mlir_dialects.cc mlir_pipeline.cc settings.cc
          passes/aliases.cc passes/align_operands.cc passes/c_wrappers.cc
          passes/check_attributes.cc passes/control.cc
          passes/device_module.cc passes/dynamic_shared.cc passes/elect.cc passes/facts.cc
          passes/finish_lowering.cc passes/legality.cc passes/lower_math.cc passes/lower_vectors.cc
          passes/matrix_elementwise.cc passes/narrow_floats.cc
          passes/padded_elements.cc passes/parameters.cc passes/plan_shared.cc passes/private_buffers.cc
          passes/residues.cc passes/shared_reuse.cc passes/trace.cc passes/warp_reductions.cc
          passes/wide_access.cc
  PUBLIC cubinet::types ${MLIR_LIBRARY} ${LLVM_LIBRARY})
target_include_directories(cubinet_mlir_passes SYSTEM PUBLIC ${MLIR_INCLUDE_DIR} ${LLVM_INCLUDE_DIR})
# The work is done in the libraries; optimising this glue would only slow the build.
target_compile_options(cubinet_mlir_passes PUBLIC -O1)

cubinet_program(cubinet-worker-llvm
  SOURCES codegen.cc float_mode.cc main.cc mlir_stage.cc
          ir/conversions.cc ir/elementwise.cc ir/incomplete_intrinsics.cc
          ir/libnvvm_intrinsics.cc ir/math_calls.cc ir/parse.cc
          ir/ptx_spelling.cc ir/refusals.cc ir/rounding_modes.cc
  LINK cubinet::mlir_passes cubinet::worker)
set(targets cubinet_mlir_passes cubinet-worker-llvm)
if(CUBINET_TESTS)
  cubinet_program(cubinet-opt SOURCES opt_main.cc LINK cubinet::mlir_passes)
  list(APPEND targets cubinet-opt)
endif()
# MLIR tells types apart by the addresses of symbols, which must be shared with its library.
set_target_properties(${targets} PROPERTIES CXX_VISIBILITY_PRESET default)
