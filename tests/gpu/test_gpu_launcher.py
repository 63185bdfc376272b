"""Programs that are built through the launcher give right results, also from the cache alone."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from beside_nvcc import Build
from on_gpu import needs_gpu

pytestmark = [needs_gpu, pytest.mark.timeout(500)]

EXTENSION = {
    "scale.cu": """
#include <ATen/ATen.h>
#include <torch/library.h>
namespace {
template <typename T> __global__ void scale(const T* in, T* out, float by, int64_t count) {
  const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = in[i] * by + 1;
}
at::Tensor Scale(const at::Tensor& in, double by) {
  TORCH_CHECK(in.is_contiguous());
  at::Tensor out = at::empty_like(in);
  const int blocks = (in.numel() + 127) / 128;
  scale<<<blocks, 128>>>(in.data_ptr<float>(), out.data_ptr<float>(), by, in.numel());
  return out;
}
}
TORCH_LIBRARY(ours, library) { library.def("scale", Scale); }
""",
    "setup.py": """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
modules = [CUDAExtension("ops", ["scale.cu"])]
setup(name="ops", ext_modules=modules, cmdclass={"build_ext": BuildExtension})
""",
    "check.py": """
import glob, torch
torch.ops.load_library(glob.glob("ops*.so")[0])
x = torch.randn(1000, device="cuda")
torch.testing.assert_close(torch.ops.ours.scale(x, 3.0), x * 3 + 1)
print("right")
""",
}

PROGRAM = {
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.20)
project(sum CUDA)
add_executable(sum main.cu square.cu)
set_target_properties(sum PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES "80;90")
""",
    "square.cu": "__device__ int square(int x) { return x * x; }",
    "main.cu": """
#include <cstdio>
#include <cub/block/block_reduce.cuh>
__device__ int square(int x);
__managed__ int total;
__global__ void sum() {
  __shared__ cub::BlockReduce<int, 64>::TempStorage room;
  const int all = cub::BlockReduce<int, 64>(room).Sum(square(threadIdx.x));
  if (threadIdx.x == 0) total = all;
}
int main() {
  sum<<<1, 64>>>();
  if (cudaDeviceSynchronize() == cudaSuccess && total == 63 * 64 * 127 / 6) std::puts("right");
}
""",
}


@pytest.mark.parametrize(
    ("files", "script"),
    [
        (EXTENSION, f"{sys.executable} setup.py -q build_ext -i && {sys.executable} check.py"),
        (PROGRAM, "cmake -B out -G Ninja && cmake --build out && out/sum"),
    ],
    ids=["pytorch", "cmake"],
)
def test_a_second_machine_compiles_nothing(tmp_path, new_server, files, script):
    server = new_server("--job-memory", "16GiB")
    cuda = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    nvcc = shutil.which("nvcc") or Path(cuda, "bin", "nvcc")
    runs = []
    for machine in ["first", "second"]:
        build = Build(tmp_path / machine, server, CUDACXX=str(nvcc), TORCH_CUDA_ARCH_LIST="9.0")
        build.env["CUBINET_BASE_DIR"] = str(build.folder)
        build.run("toolchain", "push", nvcc)
        for name, text in files.items():
            build.write(name, text)
        assert build.run("exec", "--", "sh", "-c", script).stdout.endswith("right\n")
        own = [call for call in build.calls() if Path(call["source"]).name in files]
        runs.append([call["outcome"] for call in own])
        print(build.run("report", build.log).stdout)
    count = sum(name.endswith(".cu") for name in files)
    assert runs == [["miss"] * count, ["hit"] * count]
