gpu.module @kernels {
  gpu.func @traced(%y: memref<64xf32>) kernel {
    %i = gpu.thread_id x
    %start = "cubinet.trace.begin"() : () -> i64
    %old = memref.load %y[%i] : memref<64xf32>
    %new = math.exp %old : f32
    memref.store %new, %y[%i] : memref<64xf32>
    "cubinet.trace.end"(%start) {name = "exp"} : (i64) -> ()
    "cubinet.trace.mark"(%i) {name = "done \"é\""} : (index) -> ()
    gpu.return
  }
}
