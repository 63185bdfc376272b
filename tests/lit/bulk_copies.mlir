// RUN: %opt %s --cubinet-align-operands --cubinet-plan-shared --settings=target=sm_90a --verify-diagnostics | FileCheck %s

#shared = #gpu.address_space<workgroup>
!tile = memref<8x64xf16, #shared>
!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #shared>
gpu.module @m {
  // CHECK: cubinet.shared_alignment = 1024
  // CHECK: cubinet.dynamic_shared_bytes = 2048
  gpu.func @planned(%map: !map, %barrier: !barrier, %i: index) kernel {
    %before = memref.alloc() : memref<3xf32, #shared>
    %tile = memref.alloc() : !tile
    nvgpu.tma.async.load %map[%i, %i], %barrier[%i] to %tile : !map, !barrier -> !tile
    gpu.return
  }
}

// -----

#shared = #gpu.address_space<workgroup>
!tile = memref<8x64xf16, #shared>
!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #shared>
gpu.module @m {
  gpu.func @misaligned(%map: !map, %barrier: !barrier, %i: index) kernel {
    %all = gpu.dynamic_shared_memory : memref<?xi8, #shared>
    %c128 = arith.constant 128 : index
    %tile = memref.view %all[%c128][] : memref<?xi8, #shared> to !tile
    // expected-error@+1 {{starts 128 bytes past a multiple of 1024, and a 128-byte swizzle needs}}
    nvgpu.tma.async.load %map[%i, %i], %barrier[%i] to %tile : !map, !barrier -> !tile
    // This offset may well be right.
    %other = memref.view %all[%i][] : memref<?xi8, #shared> to !tile
    nvgpu.tma.async.load %map[%i, %i], %barrier[%i] to %other : !map, !barrier -> !tile
    gpu.return
  }
}
