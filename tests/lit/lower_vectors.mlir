// RUN: %opt %s --cubinet-lower-vectors | FileCheck %s --implicit-check-not=vector.multi_reduction

gpu.module @m {
  // CHECK-LABEL: @rows
  // CHECK-COUNT-4: vector.reduction
  func.func @rows(%x: vector<2x4xf32>, %start: vector<4xf32>) -> vector<4xf32> {
    %sums = vector.multi_reduction <add>, %x, %start [0] : vector<2x4xf32> to vector<4xf32>
    return %sums : vector<4xf32>
  }

  // CHECK-LABEL: @copy_with_gaps
  // CHECK: scf.for
  // CHECK-NEXT: memref.load
  // CHECK-NEXT: memref.store
  func.func @copy_with_gaps(%a: memref<4xf32, strided<[2]>>, %b: memref<4xf32>) {
    memref.copy %a, %b : memref<4xf32, strided<[2]>> to memref<4xf32>
    return
  }
}

// -----

// CHECK-LABEL: @gaps_cannot_win
// CHECK: %[[GAPS:.*]] = arith.constant dense<0xFF800000> : vector<4xf32>
// CHECK: arith.select %{{.*}}, %{{.*}}, %[[GAPS]]
func.func @gaps_cannot_win(%x: vector<4xf32>, %on: vector<4xi1>) -> f32 {
  %most = vector.mask %on { vector.reduction <maximumf>, %x : vector<4xf32> into f32 } : vector<4xi1> -> f32
  return %most : f32
}
