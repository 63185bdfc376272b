// RUN: %opt %s --cubinet-lower-narrow-floats --settings=target=sm_89 | FileCheck %s --check-prefixes=CHECK,HARD
// RUN: %opt %s --cubinet-lower-narrow-floats --settings=target=sm_80 | FileCheck %s --check-prefixes=CHECK,SOFT --implicit-check-not=llvm.nvvm

// CHECK-LABEL: @odd_count
// HARD-COUNT-2: llvm.nvvm.ff.to.e4m3x2.rn
// HARD-NOT: llvm.nvvm
// SOFT-COUNT-3: arith.minui
// CHECK-NOT: arith.truncf
func.func @odd_count(%x: vector<3xf32>) -> vector<3xf8E4M3FN> {
  %y = arith.truncf %x : vector<3xf32> to vector<3xf8E4M3FN>
  return %y : vector<3xf8E4M3FN>
}

// CHECK-LABEL: @from_halves
// HARD: llvm.nvvm.f16x2.to.e5m2x2.rn
// SOFT: arith.extf {{.*}} f16 to f32
func.func @from_halves(%x: vector<2xf16>) -> vector<2xf8E5M2> {
  %y = arith.truncf %x : vector<2xf16> to vector<2xf8E5M2>
  return %y : vector<2xf8E5M2>
}

// CHECK-LABEL: @widen
// HARD: llvm.nvvm.e4m3x2.to.f16x2.rn
// CHECK: arith.truncf {{.*}} f32 to bf16
func.func @widen(%x: f8E4M3FN) -> bf16 {
  %y = arith.extf %x : f8E4M3FN to bf16
  return %y : bf16
}
