// RUN: %opt %s --cubinet-plan-shared --settings=target=sm_86 --verify-diagnostics

#shared = #gpu.address_space<workgroup>
gpu.module @m {
  // expected-error@+1 {{needs 110000 bytes of shared memory, and a block on sm_86 has at most 101376}}
  gpu.func @too_much() kernel {
    // expected-note@+1 {{60000 bytes for}}
    %a = memref.alloc() : memref<60000xi8, #shared>
    // expected-note@+1 {{50000 bytes for}}
    %b = memref.alloc() : memref<12500xf32, 3>
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @unknown_size(%n: index) kernel {
    // expected-error@+1 {{its size is not constant}}
    %a = memref.alloc(%n) : memref<?xi8, 3>
    gpu.return
  }
}

// -----

gpu.module @library {
  func.func @f() {
    %a = memref.alloc() : memref<4xi8, 3>
    return
  }
}
gpu.module @user {
  // expected-error@+1 {{cannot be planned across modules}}
  func.func private @f()
}
