// RUN: %opt %s --cubinet-plan-shared --settings=target=sm_90,merge-branch-smem --verify-diagnostics | FileCheck %s

#shared = #gpu.address_space<workgroup>
gpu.module @m {
  // CHECK-LABEL: @by_thread
  // CHECK-SAME: cubinet.dynamic_shared_bytes = 96
  gpu.func @by_thread(%n: index) kernel {
    %thread = gpu.thread_id x
    %low = arith.cmpi ult, %thread, %n : index
    // expected-remark@+1 {{cannot be shown that all threads of a block take the same one}}
    scf.if %low {
      %a = memref.alloc() : memref<64xi8, #shared>
    } else {
      %b = memref.alloc() : memref<32xi8, #shared>
    }
    gpu.return
  }

  // CHECK-LABEL: @in_a_loop
  // CHECK-SAME: cubinet.dynamic_shared_bytes = 64
  // CHECK: gpu.barrier
  // CHECK-NEXT: scf.if
  gpu.func @in_a_loop(%from: index, %to: index, %step: index) kernel {
    scf.for %i = %from to %to step %step {
      %first = arith.cmpi eq, %i, %from : index
      scf.if %first {
        %a = memref.alloc() : memref<64xi8, #shared>
      } else {
        %b = memref.alloc() : memref<32xi8, #shared>
      }
    }
    gpu.return
  }
}
