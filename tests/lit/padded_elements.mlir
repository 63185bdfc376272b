// RUN: %opt %s --cubinet-lower-vectors --cubinet-split-padded-accesses --verify-diagnostics | FileCheck %s --implicit-check-not=vector.load

gpu.module @m {
  // CHECK-LABEL: @copy
  // CHECK: memref.load
  func.func @copy(%a: memref<4xi24>, %b: memref<4xi24>) {
    memref.copy %a, %b : memref<4xi24> to memref<4xi24>
    return
  }

  // CHECK-LABEL: @flags
  // CHECK-COUNT-8: memref.load
  func.func @flags(%a: memref<8xi1>, %i: index) -> vector<8xi1> {
    // expected-remark@+1 {{a memref pads each 'i1' to 8 bits}}
    %v = vector.load %a[%i] : memref<8xi1>, vector<8xi1>
    return %v : vector<8xi1>
  }

  // CHECK-LABEL: @compress
  // CHECK: scf.if %[[ON:.*]] {
  // CHECK-NEXT: memref.store
  // CHECK: %[[STEP:.*]] = arith.index_castui %[[ON]]
  // CHECK: %[[NEXT:.*]] = arith.addi %{{.*}}, %[[STEP]]
  // CHECK: memref.store %{{.*}}[%[[NEXT]]]
  func.func @compress(%a: memref<8xi4>, %i: index, %mask: vector<2xi1>, %v: vector<2xi4>) {
    // expected-remark@+1 {{split into elements}}
    vector.compressstore %a[%i], %mask, %v : memref<8xi4>, vector<2xi1>, vector<2xi4>
    return
  }
}

// -----

gpu.module @m {
  func.func @cast(%a: memref<8xi1>) -> memref<vector<8xi1>> {
    // expected-error@+1 {{use vector.bitcast and a memref of i8}}
    %v = vector.type_cast %a : memref<8xi1> to memref<vector<8xi1>>
    return %v : memref<vector<8xi1>>
  }
}
