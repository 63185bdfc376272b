// The allocator that keeps ptxas's output the same from run to run; fixed_heap.h says why it must.
//
// Sizes are rounded up to a size class, and each class has a region of the address space to itself.
// A block's address thus depends only on the earlier calls for its own class, so an allocation that
// one C library makes and another does not moves few other blocks. The address also tells the
// class, so blocks need no header.

#include "compiler/workers/nvidia/hermetic/fixed_heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "compiler/workers/nvidia/hermetic/fixed_addresses.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,performance-no-int-to-ptr)
// These are the other names of glibc's allocator, which stay reachable when malloc is replaced.
extern "C" void* __libc_malloc(size_t size);
extern "C" void* __libc_calloc(size_t count, size_t size);
extern "C" void* __libc_realloc(void* block, size_t size);
extern "C" void __libc_free(void* block);

namespace cubinet {
namespace {

// The blocks of the last class are as large as the largest region.
constexpr size_t kClassCount = 124;
constexpr int kLargestRegionBits = 36;
constexpr size_t kGrowthStep = size_t{1} << 18;
constexpr size_t kHugePage = size_t{1} << 21;
// ptxas carves its objects from blocks of this size and more.
constexpr size_t kPoolBlock = size_t{1} << 16;

struct Region {
  size_t used;
  size_t mapped;
  // Each free block holds the address of the next.
  void* free_list;
};

// These need no constructor to run, since malloc may be called before any has.
bool in_use = CUBINET_PRELOADED;
std::array<Region, kClassCount> regions;
std::atomic_flag busy;

struct SpinLock {
  SpinLock() {
    while (busy.test_and_set(std::memory_order_acquire)) continue;
  }
  ~SpinLock() { busy.clear(std::memory_order_release); }
};

// There is room for a region for each class.
int RegionBits() {
  constexpr int kClassBits = std::bit_width(kClassCount);
  return std::min(FixedAddressBits() - kClassBits, kLargestRegionBits);
}

// The classes are the multiples of 16 up to 128, and then four steps to each doubling.
size_t BlockSize(size_t size_class) {
  if (size_class < 4) return 16 * (size_class + 1);
  return (5 + size_class % 4) << (size_class / 4 + 3);
}

// The smallest class whose blocks hold `size` bytes.
size_t ClassForSize(size_t size) {
  const size_t last = std::max<size_t>(size, 1) - 1;
  if (last < 64) return last / 16;
  const int shift = std::bit_width(last) - 3;
  return 4 * (shift - 4) + (last >> shift);
}

// Gives kClassCount or more for null and for a block of glibc's. The subtraction wraps around for
// addresses below the first region.
size_t ClassOfBlock(const void* block) {
  return (reinterpret_cast<uintptr_t>(block) - FirstFixedAddress()) >> RegionBits();
}

void* OutOfMemory() {
  errno = ENOMEM;
  return nullptr;
}

char* StartOfRegion(size_t size_class) {
  return reinterpret_cast<char*>(FirstFixedAddress() + (size_class << RegionBits()));
}

// Maps a region up to at least the offset `end`. The caller holds the lock.
bool GrowRegion(size_t size_class, size_t end) {
  if (end >> RegionBits() != 0) return false;
  Region& region = regions[size_class];
  // With small pages, faults would be a fifth of ptxas's time. The largest blocks get small pages
  // all the same, since they are often left half unused.
  const size_t block_size = BlockSize(size_class);
  const bool huge = block_size < kHugePage && (block_size >= kPoolBlock || end > kHugePage);
  const size_t step = huge ? kHugePage : kGrowthStep;
  const size_t more = (end + step - 1) / step * step - region.mapped;
  char* next = StartOfRegion(size_class) + region.mapped;
  const void* mapped = mmap(next, more, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  if (mapped != next) return false;
  if (huge) madvise(next, more, MADV_HUGEPAGE);
  region.mapped += more;
  return true;
}

void* Allocate(size_t size, bool zeroed) {
  const size_t size_class = ClassForSize(size);
  if (size_class >= kClassCount) return OutOfMemory();
  const SpinLock lock;
  Region& region = regions[size_class];
  if (void* block = region.free_list) {
    region.free_list = *static_cast<void**>(block);
    if (zeroed) std::memset(block, 0, size);
    return block;
  }
  const size_t end = region.used + BlockSize(size_class);
  if (end > region.mapped && !GrowRegion(size_class, end)) return OutOfMemory();
  // This block was never used, so it still has the kernel's zeros.
  char* block = StartOfRegion(size_class) + region.used;
  region.used = end;
  return block;
}

void Release(void* block) {
  const size_t size_class = ClassOfBlock(block);
  // No other class can use this block, so a large one gives its pages back to the system.
  if (BlockSize(size_class) >= 4 * kGrowthStep)
    madvise(block, BlockSize(size_class), MADV_DONTNEED);
  const SpinLock lock;
  *static_cast<void**>(block) = regions[size_class].free_list;
  regions[size_class].free_list = block;
}

}  // namespace

void UseFixedHeap() { in_use = true; }

#pragma GCC visibility push(default)

extern "C" void* malloc(size_t size) noexcept {
  return in_use ? Allocate(size, /*zeroed=*/false) : __libc_malloc(size);
}

extern "C" void* calloc(size_t nmemb, size_t size) noexcept {
  size_t total = 0;
  const bool overflows = __builtin_mul_overflow(nmemb, size, &total);
  if (!in_use || overflows) return __libc_calloc(nmemb, size);
  return Allocate(total, /*zeroed=*/true);
}

extern "C" void free(void* ptr) noexcept {
  if (ClassOfBlock(ptr) < kClassCount) {
    Release(ptr);
  } else {
    __libc_free(ptr);
  }
}

extern "C" void* realloc(void* ptr, size_t size) noexcept {
  if (ptr == nullptr) return malloc(size);
  if (ClassOfBlock(ptr) >= kClassCount) return __libc_realloc(ptr, size);
  const size_t room = BlockSize(ClassOfBlock(ptr));
  if (size <= room) return ptr;
  void* larger = Allocate(size, /*zeroed=*/false);
  if (larger == nullptr) return nullptr;
  std::memcpy(larger, ptr, room);
  Release(ptr);
  return larger;
}

#pragma GCC visibility pop

}  // namespace cubinet
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,performance-no-int-to-ptr)
