#pragma once

// A libcuda.so.1 that runs nothing, and records what reaches it. It proves no launch. Device memory
// is host memory. For programs that do not link it:
//   FAKE_CUDA_DEVICES  the capabilities of its GPUs; default "90,80"
//   FAKE_CUDA_VERSION  the newest CUDA that it knows; default 13000
//   FAKE_CUDA_LOG      a file that gets a line for each load and launch, and "wait A B" whenever
//   the
//                      stream A is made to wait for the stream B
//   FAKE_CUDA_MEMORY_DEVICE  the device on which every address is said to lie; default 0
// They may also call cuFakeSetBusy(1), after which no event fires, and cuFakeLastStream(&stream).

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace fake_cuda {

struct Launch {
  std::string symbol;
  std::string target;
  uint64_t context_id = 0;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t shared_bytes = 0;
  void* stream = nullptr;
  // The first four words of each value, by CUlaunchAttributeID.
  std::map<uint32_t, std::array<int32_t, 4>> attributes;
  std::vector<std::string> arguments;
};

struct Record {
  bool initialised = false;
  size_t loads = 0;
  size_t unloads = 0;
  std::vector<Launch> launches;
  std::vector<void*> recorded_events;
  // Rank, then element, swizzle, and the shape, stride and box of each axis.
  std::vector<uint64_t> tensor_map;

  // Tests set these.
  int launch_result = 0;
  bool ignore_launches = false;
  // As while a graph is captured in the global mode: loading then fails.
  bool capturing = false;
};

extern "C" int cuFakeRecord(Record** record);  // NOLINT(readability-identifier-naming)

inline Record& Seen() {
  Record* record = nullptr;
  cuFakeRecord(&record);
  return *record;
}

}  // namespace fake_cuda
