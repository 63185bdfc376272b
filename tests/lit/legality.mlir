// RUN: %opt %s --cubinet-pipeline --settings=target=sm_80 --verify-diagnostics

gpu.module @m {
  gpu.func @lacking(%x: f32) kernel {
    // expected-error@+1 {{sm_80 lacks 'nvvm.wgmma.fence.aligned'; it needs sm_90a}}
    nvvm.wgmma.fence.aligned
    // expected-error@+1 {{it needs one of sm_100a, sm_100f}}
    nvvm.tcgen05.relinquish_alloc_permit
    // expected-error@+1 {{sm_80 lacks 'arith.truncf' in this form}}
    %0 = arith.truncf %x : f32 to f4E2M1FN
    // expected-error@+1 {{operation 'mine.op' of dialect 'mine' is unknown}}
    "mine.op"() : () -> ()
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @never_lowered(%a: memref<4xf32>, %i: index) kernel {
    // expected-error@+1 {{nothing lowers 'memref.realloc'}}
    %b = memref.realloc %a : memref<4xf32> to memref<8xf32>
    %c = memref.load %b[%i] : memref<8xf32>
    memref.store %c, %a[%i] : memref<4xf32>
    gpu.return
  }
}
