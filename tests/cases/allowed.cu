// Uses each name of compiler/cuda/names/allowed_names.txt, and the core language. NVRTC and nvcc must
// give it the same code.
#include <cuda_runtime.h>

#define ARGUMENTS(...) __VA_ARGS__
#if defined(__CUDACC__) && __cplusplus >= 201402L
constexpr int kArch = __CUDA_ARCH__ + __LINE__ + __cplusplus;
#endif
const float kScale = 2.f;

// Each function with a float, an int, a double and a constant.
#define UNARY(f) \
  *p++ = f(x);   \
  *p++ = f(i);   \
  *p++ = f(d);   \
  *p++ = f(0.3f);
#define BINARY(f)  \
  *p++ = f(x, *p); \
  *p++ = f(x, 2);  \
  *p++ = f(d, i);

__global__ void trigonometry(float* p, float x, double d, int i) {
  UNARY(acosf) UNARY(acoshf) UNARY(asinf) UNARY(asinhf) UNARY(atanf) UNARY(atanhf) UNARY(cosf)
  UNARY(coshf) UNARY(sinf) UNARY(sinhf) UNARY(tanf) UNARY(tanhf) BINARY(atan2f)
}

__global__ void powers(float* p, float x, double d, int i) {
  UNARY(cbrtf) UNARY(erff) UNARY(erfcf) UNARY(expf) UNARY(exp10f) UNARY(exp2f) UNARY(expm1f)
  UNARY(logf) UNARY(log10f) UNARY(log1pf) UNARY(log2f) UNARY(rsqrtf) UNARY(sqrtf) BINARY(powf)
  BINARY(hypotf)
  *p = fmaf(x, p[1], p[2]) + 1 / sqrtf(p[3]) + p[4] / 3.f + 1.f / p[5];
}

__global__ void rounding(float* p, float x, double d, int i) {
  UNARY(ceilf) UNARY(fabsf) UNARY(floorf) UNARY(nearbyintf) UNARY(rintf) UNARY(roundf) UNARY(truncf)
  BINARY(copysignf) BINARY(fmaxf) BINARY(fminf) BINARY(fmodf)
}

__global__ void intrinsics(float* p, float x, double d, int i) {
  UNARY(__expf) UNARY(__logf) UNARY(__log2f) UNARY(__sinf) UNARY(__cosf) UNARY(__saturatef)
  UNARY(__frcp_rn) UNARY(__fsqrt_rn) UNARY(__float_as_int) UNARY(__float_as_uint)
  UNARY(__int_as_float) UNARY(__uint_as_float) UNARY(__float2int_rn) UNARY(__popc) UNARY(__popcll)
  UNARY(__clz) UNARY(__clzll) UNARY(__ffs) UNARY(__ffsll) UNARY(__brev)
  BINARY(__fdividef) BINARY(__powf) BINARY(__fadd_rn) BINARY(__fmul_rn) BINARY(__umulhi)
  BINARY(__mul24)
}

template <class T, class U>
__global__ void overloads(T* p, U other) {
  p[0] = min(p[1], other) + max(other, p[2]) + p[3] / p[4] + p[5] / 7 + __ldg(p + 6);
  p[7] = __shfl_sync(~0u, p[8], 2) + __shfl_up_sync(~0u, p[8], 1, 16) +
         __shfl_down_sync(~0u, p[8], 2) + __shfl_xor_sync(~0u, p[8], 2);
  p[9] = sizeof(min(p[1], other)) + sizeof(__shfl_sync(~0u, p[8], 2));
}
#define OVERLOADS(T, U) template __global__ void overloads(T*, U);
OVERLOADS(char, short) OVERLOADS(int, int) OVERLOADS(unsigned, int) OVERLOADS(int, unsigned)
OVERLOADS(long, long) OVERLOADS(size_t, size_t) OVERLOADS(ptrdiff_t, size_t)
OVERLOADS(long long, long long) OVERLOADS(unsigned long long, long long) OVERLOADS(float, float)
OVERLOADS(double, double) OVERLOADS(float, double) OVERLOADS(double, float)

template <class T>
__device__ __inline__ T all_atomics(T* p) {
  return atomicAdd(p, p[1]) + atomicMax(p, p[2]) + atomicMin(p, 1) + atomicCAS(p, 1, 2) +
         atomicExch(p, 3) + atomicAnd(p, 1) + atomicOr(p, 2) + atomicXor(p, 4);
}
__global__ void atomics(int* p, unsigned* u, unsigned long long* wide, float* f, double* d) {
  p[9] = all_atomics(p) + all_atomics(u) + all_atomics(wide) + atomicSub(p, 1) + atomicSub(u, 1);
  atomicAdd(f + threadIdx.x, atomicExch(f, 1));
  atomicAdd(d, 1);
  __threadfence();
  __syncthreads();
  __syncwarp();
  p[2] = __ballot_sync(__activemask(), p[3]) + __any_sync(~0u, p[4]) + __all_sync(~0u, warpSize);
}

struct Padded {
  char c;
  double d;
  short s;
  float v[3];
};
struct Derived : Padded {
  char e;
  __host__ __device__ Derived() { e = 1; }
  __device__ float operator()() const { return c + d + s + v[0] + v[1] + v[2] + e; }
};
struct Reused : Derived {
  char in_padding;
};
struct Bits {
  unsigned a : 3;
  char b : 2;
  int : 0;
  long c : 40;
  bool d : 1;
};
struct Empty {};
struct __align__(32) Aligned : Empty {
  Empty y;
  alignas(8) int x;
};
enum class Mode : char { kA, kB };
enum Big { kBig = 1LL << 40 };
union Either {
  float f;
  unsigned u;
};

__global__ void layouts(Padded* p, Padded a, Reused* r, Bits* b, Aligned* e, Mode m, Either u, Big g,
                        dim3 shape) {
  p[threadIdx.x] = a;
  Padded copy = p[3];
  copy.c += r->in_padding;
  p[5] = copy;
  p[6] = Padded{};
  p->d = (*r)() + a.v[shape.z];
  b->c += b->a + b->b + b->d;
  e->x = sizeof(Aligned) + sizeof(Reused) + sizeof(Bits) + (int)m + u.u + g;
}

__global__ void vectors(int2* a, int3* b, int4* c, uint2* d, uint3* e, uint4* f, float2* g, float3* h,
                        double2* i, uchar4* j, int n) {
  a[1] = make_int2(n, a->y), b[1] = make_int3(n, 1, b->z), c[1] = make_int4(n, 1, 2, c->w);
  d[1] = make_uint2(n, d->y), e[1] = make_uint3(n, 1, e->z), f[1] = make_uint4(n, 1, 2, f->w);
  g[1] = make_float2(n, g->y), h[1] = make_float3(n, 1, h->z), i[1] = make_double2(n, i->y);
  j[1] = make_uchar4(n, 1, 2, j->w);
}

extern "C" __global__ void strided(const float4* __restrict__ x, float4* __restrict__ y, int n) {
  for (int index = blockIdx.x * blockDim.x + threadIdx.x; index < n; index += gridDim.x * blockDim.x) {
    const float4 v = x[index];
    y[index] = make_float4(ARGUMENTS(v.x * kScale, v.y), v.z + v.w, kArch);
  }
}

__global__ void __launch_bounds__(256, 2) product(const float* a, const float* b, float* c, int n, int k) {
  const int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
  float sum = 0;
  for (int i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + column];
  c[row * n + column] = sum;
}

__global__ void local_array(float* p, int time, float gamma) {
  float table[16];
#pragma unroll
  for (int i = 0; i < 16; ++i) table[i] = p[i] * gamma;
  *p = table[time & 15];
}

template <class F>
__device__ __forceinline__ float apply(F f, float x) { return f(x); }
__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int next(int* p) { return ++*p; }
__device__ int digits(int a, int b) { return a * 10 + b; }

namespace inner {
static __global__ void control(int* p, float a, bool b, char c) {
  switch (p[0]) {
    case 1: p[1] = 3; break;
    case 2: p[2] = 4;
    case 3: p[3] += b && c < 0; break;
    default: p[4] = 0;
  }
  for (int n = p[5]; n != 1; ++p[6]) n = n & 1 ? 3 * n + 1 : n / 2;
  p[7] = apply([=](float x) { return x * a + 1; }, p[7]) + fibonacci(p[8]);
  // The order in which these are evaluated is the compiler's choice.
  p[9] = digits(next(p), next(p));
  p[next(p)] = next(p) - next(p) * 2;
}
}  // namespace inner

__global__ void constants(double* p) {
  p[0] = 0.1 + 0.2, p[1] = 1e-320, p[2] = (float)0.1, p[3] = '\xff', p[4] = 1.0f / 3;
  p[5] = sizeof(4294967296) + sizeof(0xffffffff) + sizeof(1'000ul) + alignof(long long);
}
