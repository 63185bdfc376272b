cubinet_library(mlir_passes PUBLIC cubinet::job cubinet::mlir_analysis)
