cubinet_program(cubinet-worker-llvm LINK cubinet::llvm_ir cubinet::mlir_passes cubinet::workers)
