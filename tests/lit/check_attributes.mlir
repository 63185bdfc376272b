// RUN: %opt %s --cubinet-check-attributes --verify-diagnostics

gpu.module @m {
  // expected-error @below {{known_block_size is array<i32: 32, 0, 1>; it must be positive}}
  gpu.func @empty_block() kernel attributes {known_block_size = array<i32: 32, 0, 1>} {
    gpu.return
  }
  // expected-error @below {{llvm.align is 3 : i64; it must be a power of two}}
  gpu.func @odd(%p: !llvm.ptr {llvm.align = 3}) kernel {
    gpu.return
  }
  gpu.func @fine(%p: !llvm.ptr {llvm.align = 16}) kernel attributes {nvvm.maxnreg = 64} {
    gpu.return
  }
}
