// RUN: %opt %s --cubinet-lower-narrow-floats --settings=target=sm_90 --verify-diagnostics

func.func @refused(%x: f32, %narrow: f8E5M2, %many: vector<4xf8E5M2>) {
  // expected-error@+1 {{nothing lowers 'vector.reduction'}}
  %sum = vector.reduction <add>, %many : vector<4xf8E5M2> into f8E5M2
  // expected-error@+1 {{widen them with arith.extf}}
  %0 = arith.addf %narrow, %narrow : f8E5M2
  // expected-error@+1 {{can only round to_nearest_even}}
  %1 = arith.truncf %x toward_zero : f32 to f8E5M2
  // expected-error@+1 {{conversions are between}}
  %2 = arith.truncf %x : f32 to f8E4M3FNUZ
  return
}
