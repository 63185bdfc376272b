// RUN: %opt %s --cubinet-infer-dynamic-shared | FileCheck %s

#shared = #gpu.address_space<workgroup>
gpu.module @m {
  // CHECK: cubinet.dynamic_shared_bytes = 384
  gpu.func @views() kernel {
    %all = gpu.dynamic_shared_memory : memref<?xi8, #shared>
    %c128 = arith.constant 128 : index
    %view = memref.view %all[%c128][] : memref<?xi8, #shared> to memref<64xf32, #shared>
    gpu.return
  }
}
