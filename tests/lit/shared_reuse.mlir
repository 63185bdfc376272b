// RUN: %opt %s --cubinet-guard-shared-reuse --verify-diagnostics | FileCheck %s --implicit-check-not=gpu.barrier

!s = memref<64xindex, 3>
gpu.module @m {
  // CHECK-LABEL: func.func @twice
  // CHECK-NEXT: gpu.barrier
  // CHECK-NEXT: memref.alloc
  func.func @twice(%i: index) {
    %a = memref.alloc() : !s
    %b = memref.alloc() : !s
    memref.store %i, %a[%i] : !s
    memref.store %i, %b[%i] : !s
    return
  }
  // CHECK-LABEL: func.func @once
  func.func @once(%i: index) {
    %a = memref.alloc() : !s
    memref.store %i, %a[%i] : !s
    return
  }
  // CHECK-LABEL: gpu.func @k
  gpu.func @k(%n: index) kernel {
    %t = gpu.thread_id x
    %low = arith.cmpi ult, %t, %n : index
    func.call @twice(%t) : (index) -> ()
    func.call @twice(%t) : (index) -> ()
    func.call @once(%t) : (index) -> ()
    // CHECK: scf.for
    // CHECK-NEXT: gpu.barrier
    // CHECK-NEXT: scf.if
    scf.for %i = %n to %n step %n {
      scf.if %low {
        %a = memref.alloc() : !s
        memref.store %i, %a[%t] : !s
      }
    }
    // The user's own barrier is enough, also where ours could not be placed.
    // CHECK: memref.store
    // CHECK: memref.store
    // CHECK-NEXT: gpu.barrier
    scf.for %i = %t to %n step %n {
      %a = memref.alloc() : !s
      memref.store %i, %a[%t] : !s
      gpu.barrier
    }
    gpu.return
  }
}

// -----

!s = memref<64xindex, 3>
gpu.module @m {
  func.func @keep(%a: !s, %slot: memref<index>) {
    %address = memref.extract_aligned_pointer_as_index %a : !s -> index
    memref.store %address, %slot[] : memref<index>
    return
  }
  func.func @recursive(%i: index) {
    // expected-error@+1 {{while its last buffer is still in use}}
    %a = memref.alloc() : !s
    func.call @recursive(%i) : (index) -> ()
    return
  }
  gpu.func @k(%n: index, %slot: memref<index>) kernel {
    %t = gpu.thread_id x
    scf.for %i = %t to %n step %n {
      // expected-error@+1 {{Put a gpu.barrier after its last use}}
      %a = memref.alloc() : !s
      memref.store %i, %a[%t] : !s
    }
    %last = scf.for %i = %n to %n step %n iter_args(%before = %n) -> index {
      // expected-error@+1 {{while its last buffer is still in use}}
      %a = memref.alloc() : !s
      %address = memref.extract_aligned_pointer_as_index %a : !s -> index
      %further = arith.addi %address, %i : index
      // expected-error@+1 {{while its last buffer is still in use}}
      %b = memref.alloc() : !s
      func.call @keep(%b, %slot) : (!s, memref<index>) -> ()
      scf.yield %further : index
    }
    gpu.return
  }
}
