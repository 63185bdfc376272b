// Something from each supported dialect.
#shared = #gpu.address_space<workgroup>
module attributes {gpu.container_module} {
  gpu.module @kernels [#nvvm.target<chip = "sm_80">] {
    memref.global "private" @tile : memref<16x16xf16, 3> {alignment = 16}

    func.func @first(%m: memref<32xf32, #shared>) -> f32 {
      %c0 = arith.constant 0 : index
      %v = memref.load %m[%c0] : memref<32xf32, #shared>
      return %v : f32
    }

    gpu.func @loops(%x: memref<32x8xf32>, %y: memref<32xf32>, %n: i32)
        workgroup(%scratch: memref<32xf32, #shared>) kernel {
      %i = gpu.thread_id x
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %sum = affine.for %j = 0 to 8 iter_args(%s = %zero) -> f32 {
        %v = memref.load %x[%i, %j] : memref<32x8xf32>
        %t = math.tanh %v : f32
        %a = arith.addf %s, %t : f32
        affine.yield %a : f32
      }
      %all = gpu.subgroup_reduce add %sum : (f32) -> f32
      %block = gpu.all_reduce add %all uniform {} : (f32) -> f32
      memref.store %block, %scratch[%i] : memref<32xf32, #shared>
      gpu.barrier
      %lane = nvvm.read.ptx.sreg.laneid : i32
      %parts = arith.ceildivsi %lane, %n : i32
      %twice = llvm.add %parts, %parts : i32
      %last = arith.cmpi eq, %twice, %n : i32
      cf.assert %last, "never"
      cf.cond_br %last, ^write, ^done
    ^write:
      %v = func.call @first(%scratch) : (memref<32xf32, #shared>) -> f32
      %row = memref.subview %x[%i, 0] [1, 8] [1, 1] : memref<32x8xf32> to memref<8xf32, strided<[1], offset: ?>>
      memref.store %v, %row[%c0] : memref<8xf32, strided<[1], offset: ?>>
      gpu.printf "lane %d\n", %lane : i32
      cf.br ^done
    ^done:
      gpu.return
    }

    gpu.func @vectors(%a: memref<4x4xf32>, %y: memref<4xf32>) kernel {
      %c0 = arith.constant 0 : index
      %pad = arith.constant 0.0 : f32
      %zeros = arith.constant dense<0.0> : vector<4xf32>
      %m = vector.transfer_read %a[%c0, %c0], %pad : memref<4x4xf32>, vector<4x4xf32>
      %t = vector.transpose %m, [1, 0] : vector<4x4xf32> to vector<4x4xf32>
      %p = vector.contract {
        indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
        iterator_types = ["parallel", "parallel", "reduction"]
      } %m, %t, %m : vector<4x4xf32>, vector<4x4xf32> into vector<4x4xf32>
      %e = math.exp %p : vector<4x4xf32>
      %r = vector.multi_reduction <add>, %e, %zeros [1] : vector<4x4xf32> to vector<4xf32>
      vector.transfer_write %r, %y[%c0] : vector<4xf32>, memref<4xf32>
      gpu.return
    }

    gpu.func @tensor_cores(%in: memref<16x16xf16>, %out: memref<2x2xf16>) kernel {
      %c0 = arith.constant 0 : index
      %tile = memref.get_global @tile : memref<16x16xf16, 3>
      %copy = nvgpu.device_async_copy %in[%c0, %c0], %tile[%c0, %c0], 8 : memref<16x16xf16> to memref<16x16xf16, 3>
      %group = nvgpu.device_async_create_group %copy
      nvgpu.device_async_wait %group
      %a = nvgpu.ldmatrix %tile[%c0, %c0] {transpose = false, numTiles = 4 : i32} : memref<16x16xf16, 3> -> vector<4x2xf16>
      %b = nvgpu.ldmatrix %tile[%c0, %c0] {transpose = true, numTiles = 2 : i32} : memref<16x16xf16, 3> -> vector<2x2xf16>
      %c = arith.constant dense<0.0> : vector<2x2xf16>
      %d = nvgpu.mma.sync(%a, %b, %c) {mmaShape = [16, 8, 16]} : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf16>) -> vector<2x2xf16>
      vector.transfer_write %d, %out[%c0, %c0] : vector<2x2xf16>, memref<2x2xf16>
      gpu.return
    }
  }
}
