// Thread t takes part in counts[t] rounds. In each, it adds to its results what the warp's reductions give.
gpu.module @m {
  gpu.func @reduce(%counts: memref<128xi32>, %x: memref<128xi32>, %sums: memref<128xi32>,
                   %quads: memref<128xi32>, %largest: memref<128xf64>) kernel {
    %t = gpu.thread_id x
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %count = memref.load %counts[%t] : memref<128xi32>
    %value = memref.load %x[%t] : memref<128xi32>
    %total = scf.for %round = %zero to %count step %one iter_args(%so_far = %zero) -> i32 : i32 {
      %sum = gpu.subgroup_reduce add %value : (i32) -> i32
      %next = arith.addi %so_far, %sum : i32
      scf.yield %next : i32
    }
    memref.store %total, %sums[%t] : memref<128xi32>
    %takes_part = arith.cmpi sgt, %count, %zero : i32
    scf.if %takes_part {
      %quad = gpu.subgroup_reduce add %value cluster(size = 4, stride = 2) : (i32) -> i32
      memref.store %quad, %quads[%t] : memref<128xi32>
      %real = arith.sitofp %value : i32 to f64
      %most = gpu.subgroup_reduce maxnumf %real : (f64) -> f64
      memref.store %most, %largest[%t] : memref<128xf64>
    }
    gpu.return
  }
}
