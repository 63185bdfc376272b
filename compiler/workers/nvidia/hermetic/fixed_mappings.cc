// Gives cicc its memory at the same addresses in every run. This file is part of the libraries
// that are preloaded into it.
//
// cicc orders some of its work by the addresses of its own objects, so with a randomised heap one
// input gives several outputs. It carries its own malloc, jemalloc, which fixed_heap.cc cannot
// replace. But jemalloc gets its memory from mmap(), which can be replaced. kCiccMalloc in
// programs.cc also keeps jemalloc's choices from following the clock and the number of cores.

#include "compiler/workers/nvidia/hermetic/fixed_mappings.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

#include "compiler/workers/nvidia/hermetic/fixed_addresses.h"

namespace {

// jemalloc maps a second time when a mapping is less aligned than it needs.
constexpr size_t kAlignment = size_t{1} << 21;

// Addresses are not used again: there are far more of them than a job may have memory.
std::atomic<size_t> bytes_given = 0;

}  // namespace

size_t cubinet::FixedMappingsSize() { return bytes_given; }

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)
extern "C" __attribute__((visibility("default"))) void* mmap(void* address, size_t size,
                                                             int protection, int flags, int fd,
                                                             off_t offset) noexcept {
  if (address == nullptr && (flags & MAP_ANONYMOUS) != 0) {
    const size_t room = (size + kAlignment - 1) / kAlignment * kAlignment;
    address = reinterpret_cast<void*>(cubinet::FirstFixedAddress() + bytes_given.fetch_add(room));
    flags |= MAP_FIXED_NOREPLACE;
  }
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, size, protection, flags, fd, offset));
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)
