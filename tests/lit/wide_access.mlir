// RUN: %opt %s --cubinet-spread-assumptions --cubinet-align-accesses --verify-diagnostics | FileCheck %s

gpu.module @m {
  // CHECK-LABEL: @aligned
  gpu.func @aligned(%x: memref<4x64xf32>, %plain: memref<64xf32>, %row: index, %any: index) kernel {
    // The assumption also holds for uses of %x itself.
    %unused = memref.assume_alignment %x, 16 : memref<4x64xf32>
    %c4 = arith.constant 4 : index
    %column = arith.muli %any, %c4 : index
    // CHECK: vector.load {{.*}} {alignment = 16 : i64}
    %v = vector.load %x[%row, %column] : memref<4x64xf32>, vector<4xf32>
    // CHECK-NOT: alignment
    // expected-remark@+1 {{16-byte store is split into pieces of 4: the indices and strides}}
    vector.store %v, %x[%row, %any] : memref<4x64xf32>, vector<4xf32>
    // expected-remark@+1 {{the memref is only known to be aligned to 4 bytes}}
    vector.store %v, %plain[%column] : memref<64xf32>, vector<4xf32>
    gpu.return
  }

  // CHECK-LABEL: @only_where_assumed
  gpu.func @only_where_assumed(%x: memref<64xf32>, %sure: i1) kernel {
    %c0 = arith.constant 0 : index
    scf.if %sure {
      %unused = memref.assume_alignment %x, 16 : memref<64xf32>
    }
    // CHECK-NOT: alignment =
    // expected-remark@+1 {{is split}}
    %v = vector.load %x[%c0] : memref<64xf32>, vector<4xf32>
    gpu.return
  }
}
