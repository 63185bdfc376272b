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

// -----

gpu.module @m {
  // expected-error@+1 {{nothing lowers i0}}
  gpu.func @no_bits(%a: memref<4xi0>, %b: memref<4xi0>) kernel {
    memref.copy %a, %b : memref<4xi0> to memref<4xi0>
    gpu.return
  }
}

// -----

// expected-error@+1 {{gives index 16 bits; give it 32 or 64}}
gpu.module @m attributes {dlti.dl_spec = #dlti.dl_spec<index = 16 : i32>} {
}

// -----

gpu.module @m attributes {dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>} {
  gpu.func @short_index(%i: index) workgroup(%s: memref<8x8xf16, 3>) kernel {
    // expected-error@+1 {{needs an index of 64 bits}}
    %r = nvgpu.ldmatrix %s[%i, %i] {numTiles = 1 : i32, transpose = false} : memref<8x8xf16, 3> -> vector<1x2xf16>
    gpu.return
  }
}
