cubinet_library(llvm_ir PUBLIC cubinet::job deps::mlir)
