// RUN: %opt %cases/traced.mlir --cubinet-lower-trace --settings=trace | FileCheck %s
// RUN: %opt %cases/traced.mlir --cubinet-lower-trace | FileCheck %s --check-prefix=OFF --implicit-check-not=cubinet
// RUN: %opt %s --cubinet-lower-trace --verify-diagnostics

// CHECK: llvm.nvvm.read.ptx.sreg.clock64
// CHECK: memref.store
// CHECK-COUNT-2: llvm.call @__cubinet_trace_record
// CHECK: llvm.mlir.global weak @cubinet_trace_v1

// OFF: gpu.func @traced

gpu.module @m {
  gpu.func @nameless() kernel {
    // expected-error@+1 {{'cubinet.trace.mark' is malformed}}
    "cubinet.trace.mark"() : () -> ()
    gpu.return
  }
}
