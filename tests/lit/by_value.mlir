// RUN: %opt %s --cubinet-pipeline --settings=target=sm_80 | FileCheck %s --implicit-check-not=cubinet

gpu.module @m {
  // CHECK: %arg4: i64, %arg5: !llvm.ptr {llvm.byval = !llvm.struct<(i32, f32)>}, %arg6: !llvm.ptr)
  gpu.func @k(%x: memref<?xf32>, %pair: !llvm.ptr {llvm.byval = !llvm.struct<(i32, f32)>}, %p: !llvm.ptr) kernel {
    gpu.return
  }
}
