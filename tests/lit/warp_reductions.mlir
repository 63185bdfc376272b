// RUN: %opt %s --cubinet-mask-warp-reductions --verify-diagnostics | FileCheck %s

gpu.module @m {
  // CHECK-LABEL: @whole_warps
  // CHECK-NEXT: gpu.subgroup_reduce
  // CHECK-NEXT: gpu.return
  gpu.func @whole_warps(%x: f32) kernel attributes {known_block_size = array<i32: 16, 4, 1>} {
    %r = gpu.subgroup_reduce add %x : (f32) -> f32
    gpu.return
  }

  // CHECK-LABEL: @short_warp
  // CHECK: %[[LANES:.*]] = llvm.call_intrinsic "llvm.nvvm.vote.ballot.sync"
  // CHECK: scf.if
  // CHECK-NEXT: gpu.subgroup_reduce
  // CHECK: else
  // CHECK-COUNT-5: "llvm.nvvm.shfl.sync.idx.i32"(%[[LANES]],
  gpu.func @short_warp(%x: f32) kernel attributes {known_block_size = array<i32: 48, 1, 1>} {
    %r = gpu.subgroup_reduce add %x uniform : (f32) -> f32
    gpu.return
  }

  // CHECK-LABEL: @divergent
  // CHECK: %[[FIRST:.*]] = llvm.call_intrinsic "llvm.nvvm.vote.ballot.sync"
  // CHECK: scf.for {{.*}} iter_args(%[[ROUND:.*]] = %[[FIRST]])
  // CHECK: %[[TAKEN:.*]] = llvm.call_intrinsic "llvm.nvvm.vote.ballot.sync"(%[[ROUND]],
  // CHECK-NEXT: scf.if
  // CHECK: "llvm.nvvm.vote.ballot.sync"(%[[TAKEN]],
  // CHECK: %[[NEXT:.*]] = llvm.call_intrinsic "llvm.nvvm.vote.ballot.sync"(%[[ROUND]],
  // CHECK-NEXT: scf.yield %[[NEXT]]
  gpu.func @divergent(%x: f32, %n: index) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
    %t = gpu.thread_id x
    scf.for %i = %t to %n step %n {
      %other = arith.cmpi ne, %i, %t : index
      scf.if %other {
        %r = gpu.subgroup_reduce add %x : (f32) -> f32
      }
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @unstructured(%x: f32, %some: i1) kernel {
    cf.cond_br %some, ^reduce, ^done
  ^reduce:
    // expected-error@+1 {{If all or none do, mark it uniform}}
    %r = gpu.subgroup_reduce add %x : (f32) -> f32
    cf.br ^done
  ^done:
    gpu.return
  }
}
