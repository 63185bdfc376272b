// Host code with two launches, a device function, and operations of a dialect we do not know.
func.func private @square(%v: f32) -> f32 {
  %r = arith.mulf %v, %v : f32
  return %r : f32
}
func.func @main(%x: memref<64xf32>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  "host.log"(%c1) : (index) -> ()
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %v = memref.load %x[%tx] : memref<64xf32>
    %r = func.call @square(%v) : (f32) -> f32
    memref.store %r, %x[%tx] : memref<64xf32>
    gpu.terminator
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %v = memref.load %x[%tx] : memref<64xf32>
    %s = func.call @square(%v) : (f32) -> f32
    %r = math.sqrt %s : f32
    memref.store %r, %x[%tx] : memref<64xf32>
    gpu.terminator
  }
  return
}
