// C = A B for one block of 128 threads: TMA loads both tiles, and wgmma multiplies them.
#shared = #gpu.address_space<workgroup>
!tile = memref<64x64xf16, #shared>
!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!barrier = !nvgpu.mbarrier.group<memorySpace = #shared>
!matrix = !nvgpu.warpgroup.descriptor<tensor = !tile>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<64x64xf32>>

gpu.module @kernels {
  gpu.func @tma_gemm(%a_map: !map, %b_map: !map, %c: memref<64x64xf32>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c32 = arith.constant 32 : index
    %c64 = arith.constant 64 : index
    %c128 = arith.constant 128 : index
    %both_tiles = arith.constant 16384 : index
    %patience = arith.constant 10000000 : index
    %even = arith.constant false
    %thread = gpu.thread_id x
    %first_warp = arith.cmpi ult, %thread, %c32 : index

    // The planner aligns these for their swizzle, and records the size.
    %result = memref.alloc() : memref<64x64xf32, #shared>
    %a = memref.alloc() : !tile
    %b = memref.alloc() : !tile
    %loaded = nvgpu.mbarrier.create -> !barrier
    scf.if %first_warp {
      nvgpu.mbarrier.init %loaded[%c0], %c1 {cubinet.elect} : !barrier
      nvvm.fence.proxy {kind = #nvvm.proxy_kind<async>}
    }
    gpu.barrier
    scf.if %first_warp {
      nvgpu.mbarrier.arrive.expect_tx %loaded[%c0], %both_tiles {cubinet.elect} : !barrier
      nvgpu.tma.async.load %a_map[%c0, %c0], %loaded[%c0] to %a {cubinet.elect} : !map, !barrier -> !tile
      nvgpu.tma.async.load %b_map[%c0, %c0], %loaded[%c0] to %b {cubinet.elect} : !map, !barrier -> !tile
    }
    nvgpu.mbarrier.try_wait.parity %loaded[%c0], %even, %patience : !barrier

    %left = nvgpu.warpgroup.generate.descriptor %a, %a_map : !tile, !map -> !matrix
    %right = nvgpu.warpgroup.generate.descriptor %b, %b_map : !tile, !map -> !matrix
    %zeros = nvgpu.warpgroup.mma.init.accumulator -> !sums
    %product = nvgpu.warpgroup.mma %left, %right, %zeros {transposeB, waitGroup = 0 : i64} : !matrix, !matrix, !sums -> !sums
    nvgpu.warpgroup.mma.store %product, %result : !sums to memref<64x64xf32, #shared>
    gpu.barrier

    %all = arith.muli %c64, %c64 : index
    scf.for %at = %thread to %all step %c128 {
      %row = arith.divui %at, %c64 : index
      %column = arith.remui %at, %c64 : index
      %value = memref.load %result[%row, %column] : memref<64x64xf32, #shared>
      memref.store %value, %c[%row, %column] : memref<64x64xf32>
    }
    gpu.return
  }
}
