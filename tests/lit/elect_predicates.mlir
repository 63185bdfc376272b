// RUN: %opt %s --cubinet-elect-threads | FileCheck %s --implicit-check-not=nvvm.elect

gpu.module @m {
  func.func private @f(i1)

  // CHECK-LABEL: @only_an_argument
  // CHECK-COUNT-2: nvvm.elect.sync
  // CHECK-NEXT: scf.if
  // CHECK-NEXT: func.call
  gpu.func @only_an_argument() kernel {
    %one = nvvm.elect.sync -> i1
    func.call @f(%one) {cubinet.elect} : (i1) -> ()
    gpu.return
  }

  // CHECK-LABEL: @a_predicate
  // CHECK-NEXT: nvvm.elect.sync
  // CHECK-NEXT: nvvm.mbarrier.init
  gpu.func @a_predicate(%barrier: !llvm.ptr<3>, %n: i32) kernel {
    %one = nvvm.elect.sync -> i1
    nvvm.mbarrier.init %barrier, %n, predicate = %one {cubinet.elect} : !llvm.ptr<3>, i32, i1
    gpu.return
  }
}
