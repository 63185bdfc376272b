; The intrinsics that only libNVVM has, in its dialect of LLVM 7. It compiles this file too.
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

%halves = type {i32, i32, i32, i32, i32, i32, i32, i32}
%floats = type {float, float, float, float, float, float, float, float}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare {i32, i1} @llvm.nvvm.shfl.sync.i32(i32, i32, i32, i32, i32)
declare {i32, i1} @llvm.nvvm.vote.sync(i32, i32, i1)
declare {i32, i1} @llvm.nvvm.match.all.sync.i32(i32, i32)
declare {i32, i1} @llvm.nvvm.match.all.sync.i64(i32, i64)
declare void @llvm.nvvm.membar(i32)
declare void @llvm.nvvm.cluster.barrier(i32)
declare i1 @llvm.nvvm.isspacep.grid_const(i8*)
declare %halves @llvm.nvvm.hmma.m16n16k16.ld.a.p0i32(i32*, i32, i32)
declare %halves @llvm.nvvm.hmma.m16n16k16.ld.b.p0i32(i32*, i32, i32)
declare %floats @llvm.nvvm.hmma.m16n16k16.ld.c.f32.p0f32(float*, i32, i32)
declare %floats @llvm.nvvm.hmma.m16n16k16.mma.f32.f32(i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, float, float, float, float, float, float, float, float)
declare void @llvm.nvvm.hmma.m16n16k16.st.c.f32.p0f32(float*, i32, i32, float, float, float, float, float, float, float, float)

; Stores this thread's pair in a row of 32.
define internal void @keep({i32, i1} %pair, [32 x [2 x i32]]* %out, i32 %row) alwaysinline {
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %number = extractvalue {i32, i1} %pair, 0
  %truth = extractvalue {i32, i1} %pair, 1
  %word = zext i1 %truth to i32
  %first = getelementptr [32 x [2 x i32]], [32 x [2 x i32]]* %out, i32 %row, i32 %lane, i32 0
  %second = getelementptr i32, i32* %first, i32 1
  store i32 %number, i32* %first
  store i32 %word, i32* %second
  ret void
}

; As in Numba's IR, the mode is a constant only after inlining.
define internal {i32, i1} @shuffle(i32 %mode, i32 %value, i32 %clamp) alwaysinline {
  %pair = call {i32, i1} @llvm.nvvm.shfl.sync.i32(i32 -1, i32 %mode, i32 %value, i32 3, i32 %clamp)
  ret {i32, i1} %pair
}

define void @warp(i32* %in, [32 x [2 x i32]]* %out) {
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %place = getelementptr i32, i32* %in, i32 %lane
  %value = load i32, i32* %place
  %wide = sext i32 %value to i64
  %high = shl i64 %wide, 32
  %odd = trunc i32 %value to i1
  %index = call {i32, i1} @shuffle(i32 0, i32 %value, i32 31)
  call void @keep({i32, i1} %index, [32 x [2 x i32]]* %out, i32 0)
  %up = call {i32, i1} @shuffle(i32 1, i32 %value, i32 0)
  call void @keep({i32, i1} %up, [32 x [2 x i32]]* %out, i32 1)
  %down = call {i32, i1} @shuffle(i32 2, i32 %value, i32 31)
  call void @keep({i32, i1} %down, [32 x [2 x i32]]* %out, i32 2)
  %butterfly = call {i32, i1} @shuffle(i32 3, i32 %value, i32 31)
  call void @keep({i32, i1} %butterfly, [32 x [2 x i32]]* %out, i32 3)
  %all = call {i32, i1} @llvm.nvvm.vote.sync(i32 -1, i32 0, i1 %odd)
  call void @keep({i32, i1} %all, [32 x [2 x i32]]* %out, i32 4)
  %any = call {i32, i1} @llvm.nvvm.vote.sync(i32 -1, i32 1, i1 %odd)
  call void @keep({i32, i1} %any, [32 x [2 x i32]]* %out, i32 5)
  %same = call {i32, i1} @llvm.nvvm.vote.sync(i32 -1, i32 2, i1 %odd)
  call void @keep({i32, i1} %same, [32 x [2 x i32]]* %out, i32 6)
  %ballot = call {i32, i1} @llvm.nvvm.vote.sync(i32 -1, i32 3, i1 %odd)
  call void @keep({i32, i1} %ballot, [32 x [2 x i32]]* %out, i32 7)
  %match32 = call {i32, i1} @llvm.nvvm.match.all.sync.i32(i32 -1, i32 %value)
  call void @keep({i32, i1} %match32, [32 x [2 x i32]]* %out, i32 8)
  %match64 = call {i32, i1} @llvm.nvvm.match.all.sync.i64(i32 -1, i64 %high)
  call void @keep({i32, i1} %match64, [32 x [2 x i32]]* %out, i32 9)
  ret void
}

define void @fences(i8* %pointer, i1* %out) {
  call void @llvm.nvvm.membar(i32 0)
  call void @llvm.nvvm.membar(i32 1)
  call void @llvm.nvvm.membar(i32 2)
  call void @llvm.nvvm.membar(i32 4)
  call void @llvm.nvvm.cluster.barrier(i32 0)
  call void @llvm.nvvm.cluster.barrier(i32 1)
  call void @llvm.nvvm.cluster.barrier(i32 16)
  call void @llvm.nvvm.cluster.barrier(i32 1)
  %is_parameter = call i1 @llvm.nvvm.isspacep.grid_const(i8* %pointer)
  store i1 %is_parameter, i1* %out
  ret void
}

; c += a * b. The rows of a are 32 apart, and b is stored by columns.
define void @multiply(i32* %pa, i32* %pb, float* %pc) {
  %a = call %halves @llvm.nvvm.hmma.m16n16k16.ld.a.p0i32(i32* %pa, i32 32, i32 0)
  %b = call %halves @llvm.nvvm.hmma.m16n16k16.ld.b.p0i32(i32* %pb, i32 16, i32 1)
  %c = call %floats @llvm.nvvm.hmma.m16n16k16.ld.c.f32.p0f32(float* %pc, i32 16, i32 0)
  %a0 = extractvalue %halves %a, 0
  %a1 = extractvalue %halves %a, 1
  %a2 = extractvalue %halves %a, 2
  %a3 = extractvalue %halves %a, 3
  %a4 = extractvalue %halves %a, 4
  %a5 = extractvalue %halves %a, 5
  %a6 = extractvalue %halves %a, 6
  %a7 = extractvalue %halves %a, 7
  %b0 = extractvalue %halves %b, 0
  %b1 = extractvalue %halves %b, 1
  %b2 = extractvalue %halves %b, 2
  %b3 = extractvalue %halves %b, 3
  %b4 = extractvalue %halves %b, 4
  %b5 = extractvalue %halves %b, 5
  %b6 = extractvalue %halves %b, 6
  %b7 = extractvalue %halves %b, 7
  %c0 = extractvalue %floats %c, 0
  %c1 = extractvalue %floats %c, 1
  %c2 = extractvalue %floats %c, 2
  %c3 = extractvalue %floats %c, 3
  %c4 = extractvalue %floats %c, 4
  %c5 = extractvalue %floats %c, 5
  %c6 = extractvalue %floats %c, 6
  %c7 = extractvalue %floats %c, 7
  %d = call %floats @llvm.nvvm.hmma.m16n16k16.mma.f32.f32(i32 1, i32 0,
      i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7,
      i32 %b0, i32 %b1, i32 %b2, i32 %b3, i32 %b4, i32 %b5, i32 %b6, i32 %b7,
      float %c0, float %c1, float %c2, float %c3, float %c4, float %c5, float %c6, float %c7)
  %d0 = extractvalue %floats %d, 0
  %d1 = extractvalue %floats %d, 1
  %d2 = extractvalue %floats %d, 2
  %d3 = extractvalue %floats %d, 3
  %d4 = extractvalue %floats %d, 4
  %d5 = extractvalue %floats %d, 5
  %d6 = extractvalue %floats %d, 6
  %d7 = extractvalue %floats %d, 7
  call void @llvm.nvvm.hmma.m16n16k16.st.c.f32.p0f32(float* %pc, i32 16, i32 0,
      float %d0, float %d1, float %d2, float %d3, float %d4, float %d5, float %d6, float %d7)
  ret void
}

!nvvm.annotations = !{!0, !1, !2}
!0 = !{void (i32*, [32 x [2 x i32]]*)* @warp, !"kernel", i32 1}
!1 = !{void (i8*, i1*)* @fences, !"kernel", i32 1}
!2 = !{void (i32*, i32*, float*)* @multiply, !"kernel", i32 1}
!nvvmir.version = !{!3}
!3 = !{i32 2, i32 0}
