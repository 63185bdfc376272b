// tile_store.mlir, with each row passing through a private buffer element by element.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @tile_store(%x: memref<8x256xbf16>, %y: memref<8x256xbf16>, %factor: f32) kernel {
      %in = memref.assume_alignment %x, 16 : memref<8x256xbf16>
      %out = memref.assume_alignment %y, 16 : memref<8x256xbf16>
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %thread = gpu.thread_id x
      %column = arith.muli %thread, %c8 : index
      %tile = memref.alloca() : memref<8x8xbf16>
      scf.for %row = %c0 to %c8 step %c1 {
        scf.for %i = %c0 to %c8 step %c1 {
          %at = arith.addi %column, %i : index
          %loaded = memref.load %in[%row, %at] : memref<8x256xbf16>
          %wide = arith.extf %loaded : bf16 to f32
          %scaled = arith.mulf %wide, %factor : f32
          %narrow = arith.truncf %scaled : f32 to bf16
          memref.store %narrow, %tile[%row, %i] : memref<8x8xbf16>
        }
      }
      scf.for %row = %c0 to %c8 step %c1 {
        scf.for %i = %c0 to %c8 step %c1 {
          %at = arith.addi %column, %i : index
          %value = memref.load %tile[%row, %i] : memref<8x8xbf16>
          memref.store %value, %out[%row, %at] : memref<8x256xbf16>
        }
      }
      gpu.return
    }
  }
}
