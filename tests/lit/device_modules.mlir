// RUN: %opt %cases/launch_twice.mlir --cubinet-pipeline --settings=target=sm_80 | FileCheck %s --implicit-check-not=func.func

// CHECK: llvm.func @main_kernel(
// CHECK: llvm.func @main_kernel_0(
