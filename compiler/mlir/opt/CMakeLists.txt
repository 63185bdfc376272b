cubinet_program(cubinet-opt LINK cubinet::mlir_passes)
