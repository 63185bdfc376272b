// Marks and ranges for `cubinet trace`, one for each warp that reaches them. Unless the compile has
// --trace, which defines CUBINET_TRACE, they are nothing, and their arguments are not evaluated.
//
//   CUBINET_TRACE_RANGE("load");         from here to the end of the scope
//   CUBINET_TRACE_RANGE("tile", index);  with an integer, as the warp's first active thread has it
//   CUBINET_TRACE_MARK("done");          one moment; it takes an integer too
#pragma once

#if defined(CUBINET_TRACE) && defined(__CUDACC__)

// The address of the records, their capacity, and how many were asked for.
extern "C" {
__attribute__((weak)) __device__ unsigned long long cubinet_trace_v1[3];
}

namespace cubinet_trace {

__device__ __forceinline__ unsigned long long Cycle() {
  unsigned long long cycle;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(cycle) : : "memory");
  return cycle;
}

struct Event {
  template <unsigned N>
  __device__ Event(const char (&text)[N]) : name(text), size(N - 1) {
    static_assert(N - 1 <= 256, "a trace name has up to 256 bytes");
  }
  template <unsigned N>
  __device__ Event(const char (&text)[N], long long value) : Event(text) {
    flags = 2;
    payload = value;
  }

  // The times are taken first, so that waiting for a slot is no part of a range.
  __device__ __forceinline__ void Record(unsigned long long start, unsigned is_range) const {
    const unsigned long long end = Cycle();
    unsigned long long time;
    unsigned lower_lanes, sm;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lower_lanes));
    if ((__activemask() & lower_lanes) != 0 || cubinet_trace_v1[0] == 0) return;
    const unsigned long long slot = atomicAdd(&cubinet_trace_v1[2], 1ULL);
    if (slot >= cubinet_trace_v1[1]) return;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const unsigned long long row = blockIdx.z * gridDim.y + blockIdx.y;
    ulonglong2* record = reinterpret_cast<ulonglong2*>(cubinet_trace_v1[0]) + 4 * slot;
    record[0] = {reinterpret_cast<unsigned long long>(name),
                 static_cast<unsigned long long>(payload)};
    record[1] = {start, end};
    record[2] = {time, row * gridDim.x + blockIdx.x};
    *reinterpret_cast<uint4*>(record + 3) = {sm, thread / 32, size, flags | is_range};
  }

  const char* name;
  unsigned size;
  unsigned flags = 0;
  long long payload = 0;
};

struct Range {
  __device__ explicit Range(const Event& what) : event(what), start(Cycle()) {}
  __device__ ~Range() { event.Record(start, 1); }
  Range(const Range&) = delete;

  const Event event;
  const unsigned long long start;
};

}  // namespace cubinet_trace

#define CUBINET_TRACE_PASTE_(a, b) a##b
#define CUBINET_TRACE_LOCAL_(line) CUBINET_TRACE_PASTE_(cubinet_trace_range_, line)
// The empty string admits only a literal, which outlives the kernel.
#define CUBINET_TRACE_RANGE(...)                               \
  const ::cubinet_trace::Range CUBINET_TRACE_LOCAL_(__LINE__)( \
      ::cubinet_trace::Event("" __VA_ARGS__))
#define CUBINET_TRACE_MARK(...) ::cubinet_trace::Event("" __VA_ARGS__).Record(0, 0)

#else

namespace cubinet_trace {
// Never called. It keeps a variable that is only a payload from counting as unused.
#ifdef __CUDACC__
__device__
#endif
    char Unused(const char* name, long long payload = 0);
}  // namespace cubinet_trace

#define CUBINET_TRACE_MARK(...) static_cast<void>(sizeof(::cubinet_trace::Unused("" __VA_ARGS__)))
#define CUBINET_TRACE_RANGE(...) CUBINET_TRACE_MARK(__VA_ARGS__)

#endif
