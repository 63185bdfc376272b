// RUN: %opt %s --cubinet-align-operands --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @copies
// CHECK: memref.global "private" @table {{.*}}alignment = 16
// CHECK: workgroup({{.*}}llvm.align = 16
gpu.module @copies {
  memref.global "private" @table : memref<8xf16> = uninitialized
  gpu.func @k(%i: index) workgroup(%s: memref<8xf16, 3>) kernel {
    %table = memref.get_global @table : memref<8xf16>
    %token = nvgpu.device_async_copy %table[%i], %s[%i], 8 : memref<8xf16> to memref<8xf16, 3>
    gpu.return
  }
}

// -----

// CHECK-LABEL: @through_a_call
// CHECK: llvm.mlir.global internal @tile{{.*}}alignment = 32
gpu.module @through_a_call {
  llvm.mlir.global internal @tile() {addr_space = 3 : i32} : !llvm.array<256 x f16>
  func.func @load(%tile: memref<16x16xf16, 3>, %i: index) {
    %a = gpu.subgroup_mma_load_matrix %tile[%i, %i] {leadDimension = 16 : index} : memref<16x16xf16, 3> -> !gpu.mma_matrix<16x16xf16, "AOp">
    return
  }
  // CHECK: workgroup({{.*}}llvm.align = 32
  gpu.func @k(%i: index) workgroup(%s: memref<16x16xf16, 3>) kernel {
    %pointer = llvm.mlir.addressof @tile : !llvm.ptr<3>
    func.call @load(%s, %i) : (memref<16x16xf16, 3>, index) -> ()
    gpu.return
  }
}

// -----

gpu.module @misaligned {
  llvm.mlir.global internal @bytes() {addr_space = 3 : i32} : !llvm.array<256 x i8>
  gpu.func @k(%row: index, %n: i32) workgroup(%s: memref<8x16xf16, 3>) kernel {
    %c4 = arith.constant 4 : index
    // expected-error@+1 {{starts 8 bytes past a multiple of 16, and a matrix's row needs}}
    %r = nvgpu.ldmatrix %s[%row, %c4] {numTiles = 1 : i32, transpose = false} : memref<8x16xf16, 3> -> vector<1x2xf16>
    %start = llvm.mlir.addressof @bytes : !llvm.ptr<3>
    %barrier = llvm.getelementptr %start[4] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
    // expected-error@+1 {{an mbarrier needs a multiple of 8}}
    nvvm.mbarrier.init %barrier, %n : !llvm.ptr<3>, i32
    gpu.return
  }
}
