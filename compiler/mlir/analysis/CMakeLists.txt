cubinet_library(mlir_analysis PUBLIC cubinet::base deps::mlir)
