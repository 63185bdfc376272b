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

// -----

module attributes {gpu.container_module} {
  gpu.module @m {
    // CHECK: @two_launches
    // CHECK-SAME: cubinet.dynamic_shared_bytes = 128 : i64, cubinet.open_ended
    gpu.func @two_launches(%n: index) kernel {
      %all = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
      memref.dim %all, %n : memref<?xi8, #gpu.address_space<workgroup>>
      gpu.return
    }
  }
  func.func @main(%n: index, %bytes: i32) {
    %c128 = arith.constant 128 : i32
    gpu.launch_func @m::@two_launches blocks in (%n, %n, %n) threads in (%n, %n, %n) dynamic_shared_memory_size %c128 args(%n : index)
    gpu.launch_func @m::@two_launches blocks in (%n, %n, %n) threads in (%n, %n, %n) dynamic_shared_memory_size %bytes args(%n : index)
    return
  }
}
