#include "compiler/workers/nvidia/hermetic/fixed_heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstring>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,performance-no-int-to-ptr)
extern "C" void* __libc_malloc(size_t size);
extern "C" void* __libc_calloc(size_t count, size_t size);
extern "C" void* __libc_realloc(void* block, size_t size);
extern "C" void __libc_free(void* block);

namespace cubinet {
namespace {

// Each size has addresses of its own, so what one C library allocates and another does not moves
// little.
constexpr uintptr_t kStart = uintptr_t{1} << 45;
constexpr int kRegionBits = 36;
constexpr size_t kSizeCount = 124;
constexpr size_t kGrowth = size_t{1} << 18;
constexpr size_t kHugePage = size_t{1} << 21;
// ptxas carves its objects from blocks of this size and more.
constexpr size_t kPoolBlock = size_t{1} << 16;

struct Region {
  size_t used;
  size_t mapped;
  void* freed;
};

bool in_use = CUBINET_PRELOADED;
std::array<Region, kSizeCount> regions;
std::atomic_flag busy;

struct Lock {
  Lock() {
    while (busy.test_and_set(std::memory_order_acquire)) continue;
  }
  ~Lock() { busy.clear(std::memory_order_release); }
};

// Multiples of 16 up to 128, then four steps to each doubling.
size_t SizeOf(size_t index) {
  return index < 4 ? 16 * (index + 1) : (5 + index % 4) << (index / 4 + 3);
}

size_t IndexFor(size_t size) {
  const size_t last = std::max<size_t>(size, 1) - 1;
  if (last < 64) return last / 16;
  const int shift = std::bit_width(last) - 3;
  return 4 * (shift - 4) + (last >> shift);
}

// kSizeCount or more for a block of the C library.
size_t IndexOf(const void* block) {
  return (reinterpret_cast<uintptr_t>(block) - kStart) >> kRegionBits;
}

void* Allocate(size_t size, bool zeroed) {
  const size_t index = IndexFor(size);
  if (index >= kSizeCount) return errno = ENOMEM, nullptr;
  const Lock lock;
  Region& region = regions[index];
  if (void* block = region.freed) {
    region.freed = *static_cast<void**>(block);
    return zeroed ? std::memset(block, 0, size) : block;
  }
  char* start = reinterpret_cast<char*>(kStart + (index << kRegionBits));
  const size_t end = region.used + SizeOf(index);
  if (end > region.mapped) {
    // Page faults would be a fifth of ptxas's time. The largest blocks are often left half unused.
    const bool huge = SizeOf(index) < kHugePage && (SizeOf(index) >= kPoolBlock || end > kHugePage);
    const size_t step = huge ? kHugePage : kGrowth;
    const size_t more = (end + step - 1) / step * step - region.mapped;
    char* next = start + region.mapped;
    if (end >> kRegionBits != 0 ||
        mmap(next, more, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
             -1, 0) != next) {
      return errno = ENOMEM, nullptr;
    }
    if (huge) madvise(next, more, MADV_HUGEPAGE);
    region.mapped += more;
  }
  region.used = end;
  return start + end - SizeOf(index);
}

void Release(void* block) {
  const size_t index = IndexOf(block);
  if (SizeOf(index) >= 4 * kGrowth) madvise(block, SizeOf(index), MADV_DONTNEED);
  const Lock lock;
  *static_cast<void**>(block) = regions[index].freed;
  regions[index].freed = block;
}

}  // namespace

void UseFixedHeap() { in_use = true; }

#pragma GCC visibility push(default)

extern "C" void* malloc(size_t size) noexcept {
  return in_use ? Allocate(size, false) : __libc_malloc(size);
}

extern "C" void* calloc(size_t nmemb, size_t size) noexcept {
  size_t total = 0;
  return in_use && !__builtin_mul_overflow(nmemb, size, &total) ? Allocate(total, true)
                                                                : __libc_calloc(nmemb, size);
}

extern "C" void free(void* ptr) noexcept {
  IndexOf(ptr) < kSizeCount ? Release(ptr) : __libc_free(ptr);
}

extern "C" void* realloc(void* ptr, size_t size) noexcept {
  if (ptr == nullptr) return malloc(size);
  if (IndexOf(ptr) >= kSizeCount) return __libc_realloc(ptr, size);
  const size_t room = SizeOf(IndexOf(ptr));
  if (size <= room) return ptr;
  void* larger = Allocate(size, false);
  if (larger == nullptr) return nullptr;
  std::memcpy(larger, ptr, room);
  Release(ptr);
  return larger;
}

#pragma GCC visibility pop

}  // namespace cubinet
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,performance-no-int-to-ptr)
