// RUN: %opt %s --cubinet-keep-device-modules | FileCheck %s

gpu.module @a {
  memref.global @outside : memref<1xi32>
  llvm.mlir.global external @shared() : i32
  memref.global "private" @own : memref<1xi32, 3>
}
// CHECK-LABEL: gpu.module @b
// CHECK-NEXT: memref.global @outside
// CHECK-NEXT: llvm.mlir.global external @shared(
// CHECK-NEXT: memref.global "private" @b_own
gpu.module @b {
  memref.global @outside : memref<1xi32>
  llvm.mlir.global external @shared(1 : i32) : i32
  memref.global "private" @own : memref<1xi32, 3>
}
