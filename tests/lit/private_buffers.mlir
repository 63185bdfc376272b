// RUN: %opt %cases/tile_store_private.mlir --cubinet-unroll-private-buffers | FileCheck %s
// RUN: %opt %cases/tile_store_private.mlir --cubinet-unroll-private-buffers --settings=opt=1 | FileCheck %s --check-prefix=KEPT

// CHECK: memref.alloca() {alignment = 16
// CHECK-NOT: scf.for
// CHECK-COUNT-128: memref.store
// CHECK-NOT: scf.for

// KEPT-COUNT-4: scf.for
