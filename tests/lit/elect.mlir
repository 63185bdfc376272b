// RUN: %opt %s --cubinet-elect-threads --verify-diagnostics | FileCheck %s --implicit-check-not=nvvm.elect --implicit-check-not=cubinet.elect

gpu.module @m {
  // CHECK-LABEL: @marked
  // CHECK: %[[ONE:.*]] = nvvm.elect.sync
  // CHECK-NEXT: scf.if %[[ONE]]
  // CHECK-NEXT: nvvm.cp.async.bulk
  gpu.func @marked(%to: !llvm.ptr<1>, %from: !llvm.ptr<3>, %n: i32) kernel {
    nvvm.cp.async.bulk.global.shared.cta %to, %from, %n {cubinet.elect} : !llvm.ptr<1>, !llvm.ptr<3>
    gpu.return
  }

  // CHECK-LABEL: @never_nested
  // CHECK: nvvm.elect.sync
  gpu.func @never_nested(%to: !llvm.ptr<1>, %from: !llvm.ptr<3>, %n: i32) kernel {
    %one = nvvm.elect.sync -> i1
    scf.if %one {
      nvvm.cp.async.bulk.global.shared.cta %to, %from, %n {cubinet.elect} : !llvm.ptr<1>, !llvm.ptr<3>
      func.call @callee(%to, %from, %n) : (!llvm.ptr<1>, !llvm.ptr<3>, i32) -> ()
    }
    gpu.return
  }

  // CHECK-LABEL: func.func @callee
  func.func @callee(%to: !llvm.ptr<1>, %from: !llvm.ptr<3>, %n: i32) {
    nvvm.cp.async.bulk.global.shared.cta %to, %from, %n {cubinet.elect} : !llvm.ptr<1>, !llvm.ptr<3>
    return
  }
}

// -----

gpu.module @m {
  gpu.func @with_a_result() kernel {
    // expected-error@+1 {{it is for operations without results}}
    %thread = gpu.thread_id x {cubinet.elect}
    gpu.return
  }
}
