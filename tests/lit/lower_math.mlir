// RUN: %opt %s --cubinet-lower-math | FileCheck %s

gpu.module @m {
  // CHECK-LABEL: @exponents
  // CHECK-COUNT-2: llvm.intr.powi({{.*}}) : (f32, i8) -> f32
  func.func @exponents(%x: vector<2xf32>, %n: vector<2xi8>) -> vector<2xf32> {
    %y = math.fpowi %x, %n : vector<2xf32>, vector<2xi8>
    return %y : vector<2xf32>
  }

  // CHECK-LABEL: @one_rounding
  // CHECK: llvm.intr.fma({{.*}}) : (f16, f16, f16) -> f16
  func.func @one_rounding(%x: f16) -> f16 {
    %y = math.fma %x, %x, %x : f16
    return %y : f16
  }
}

// -----

module attributes {dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>} {
  // CHECK-LABEL: @narrow_index
  // CHECK: "llvm.intr.ctlz"({{.*}}) <{is_zero_poison = false}> : (i32) -> i32
  func.func @narrow_index(%x: index) -> index {
    %y = math.ctlz %x : index
    return %y : index
  }
}
