// RUN: %opt %s --cubinet-pipeline --settings=target=sm_90a,bare-pointers --verify-diagnostics | FileCheck %s

!map = !nvgpu.tensormap.descriptor<tensor = memref<8x64xf16, 3>, swizzle = none, l2promo = none, oob = zero, interleave = none>
gpu.module @m {
  // CHECK: llvm.func @bare(%arg0: !llvm.ptr, %arg1: !llvm.ptr {llvm.align = 64 : i64, llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant})
  gpu.func @bare(%x: memref<4x8xf32>, %map: !map) kernel {
    gpu.return
  }
}

// -----

gpu.module @m {
  // expected-error@+1 {{--bare-pointers cannot pass parameter 1 of dynamic}}
  gpu.func @dynamic(%n: i32, %x: memref<?xf32>) kernel {
    gpu.return
  }
}
