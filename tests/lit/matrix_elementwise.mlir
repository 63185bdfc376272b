// RUN: %opt %s --cubinet-lower-matrix-elementwise --verify-diagnostics | FileCheck %s

!halves = !gpu.mma_matrix<16x16xf16, "COp">
// CHECK-LABEL: @pairs
// CHECK-COUNT-4: arith.maximumf {{.*}} : vector<2xf16>
func.func @pairs(%a: !halves, %b: !halves) -> !halves {
  %c = gpu.subgroup_mma_elementwise maxf %a, %b : (!halves, !halves) -> !halves
  return %c : !halves
}

!bytes = !gpu.mma_matrix<16x16xsi8, "AOp">
// CHECK-LABEL: @no_carry_between_bytes
// CHECK-COUNT-2: arith.addi {{.*}} : vector<4xi8>
func.func @no_carry_between_bytes(%a: !bytes) -> !bytes {
  %c = gpu.subgroup_mma_elementwise addi %a, %a : (!bytes, !bytes) -> !bytes
  return %c : !bytes
}

// -----

!halves = !gpu.mma_matrix<16x16xf16, "COp">
func.func @wrong_kind(%a: !halves) {
  // expected-error @below {{'addi' takes two matrices of integers}}
  %c = gpu.subgroup_mma_elementwise addi %a, %a : (!halves, !halves) -> !halves
  return
}
