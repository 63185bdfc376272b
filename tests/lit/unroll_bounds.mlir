// RUN: %opt %s --cubinet-unroll-private-buffers | FileCheck %s --implicit-check-not=scf.for --implicit-check-not=memref.store

gpu.module @m {
  // CHECK-LABEL: @top_bit
  // CHECK-COUNT-4: memref.store
  func.func @top_bit() {
    %from = arith.constant 0 : i8
    %to = arith.constant 200 : i8
    %step = arith.constant 50 : i8
    %b = memref.alloca() : memref<256xi8>
    scf.for unsigned %j = %from to %to step %step : i8 {
      %i = arith.index_castui %j : i8 to index
      memref.store %j, %b[%i] : memref<256xi8>
    }
    return
  }

  // CHECK-LABEL: @span_overflows
  // CHECK-COUNT-4: memref.store
  func.func @span_overflows() {
    %from = arith.constant -100 : i8
    %to = arith.constant 100 : i8
    %step = arith.constant 50 : i8
    %b = memref.alloca() : memref<256xi8>
    scf.for %j = %from to %to step %step : i8 {
      %i = arith.index_castui %j : i8 to index
      memref.store %j, %b[%i] : memref<256xi8>
    }
    return
  }

  // CHECK-LABEL: @dynamic_bounds
  // CHECK-SAME: (%[[N:.*]]: index)
  // CHECK: memref.store %[[N]], %{{.*}}[%[[N]]]
  // CHECK: %[[NEXT:.*]] = arith.addi %[[N]]
  // CHECK: memref.store %[[N]], %{{.*}}[%[[NEXT]]]
  // CHECK: return %[[NEXT]]
  func.func @dynamic_bounds(%n: index) -> index {
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %b = memref.alloca() : memref<8xindex>
    %to = arith.addi %n, %c2 overflow<nsw> : index
    %last = scf.for %i = %n to %to step %c1 iter_args(%before = %n) -> index {
      memref.store %before, %b[%i] : memref<8xindex>
      scf.yield %i : index
    }
    return %last : index
  }
}
