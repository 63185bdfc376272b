// RUN: %opt %cases/branch_smem.mlir --cubinet-plan-shared --settings=target=sm_90 | FileCheck %s -DSIZE=118784 -DLAST=69632
// RUN: %opt %cases/branch_smem.mlir --cubinet-plan-shared --settings=target=sm_86,merge-branch-smem | FileCheck %s -DSIZE=69632 -DLAST=4096

// CHECK: cubinet.dynamic_shared_bytes = [[SIZE]]
// CHECK-NOT: memref.alloc
// CHECK: scf.if
// CHECK: arith.constant 4096 : index
// CHECK: else
// CHECK: arith.constant [[LAST]] : index
// CHECK-NEXT: memref.view
