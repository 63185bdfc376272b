// Replaces mmap() in the worker, so that NVRTC's precompiled header is copied into huge pages in
// place of being mapped piece by piece. precompiled_heap.h says why that is faster.

#include "compiler/workers/nvidia/hermetic/precompiled_heap.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "absl/strings/match.h"
#include "core/base/files.h"

namespace cubinet {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

bool has_huge_pages = false;
// NVRTC's heap, once it is mapped and has been granted huge pages. While this is null, every call
// goes to the kernel unchanged.
char* heap = nullptr;

bool IsInHeap(const char* start, size_t size) {
  return heap != nullptr && start >= heap && size <= kPrecompiledHeapBytes &&
         start + size <= heap + kPrecompiledHeapBytes;
}

// Leaves at `start` what a private mapping would show: the file, and zeros past its end.
bool CopyFromFile(char* start, size_t size, int fd, off_t offset) {
  const auto page = static_cast<size_t>(getpagesize());
  size = (size + page - 1) / page * page;
  for (size_t done = 0; done < size;) {
    const ssize_t count = pread(fd, start + done, size - done, offset + static_cast<off_t>(done));
    if (count < 0) return false;
    if (count == 0) {
      std::memset(start + done, 0, size - done);
      break;
    }
    done += count;
  }
  return true;
}

}  // namespace

void PreparePrecompiledHeap() {
  const std::string choice = ReadFile("/sys/kernel/mm/transparent_hugepage/enabled").value_or("");
  has_huge_pages =
      (absl::StrContains(choice, "[always]") || absl::StrContains(choice, "[madvise]")) &&
      prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 0;
}

// NOLINTBEGIN(readability-identifier-naming,performance-no-int-to-ptr)
extern "C" __attribute__((visibility("default"))) void* mmap(void* addr, size_t len, int prot,
                                                             int flags, int fd,
                                                             off_t offset) noexcept {
  auto* start = static_cast<char*>(addr);
  const bool replaces_part_of_heap =
      prot == kReadWrite && flags == (MAP_PRIVATE | MAP_FIXED) && IsInHeap(start, len);
  if (replaces_part_of_heap && CopyFromFile(start, len, fd, offset)) return addr;

  auto* mapped = reinterpret_cast<char*>(syscall(SYS_mmap, addr, len, prot, flags, fd, offset));
  // The heap is recognised by its size, which the worker has chosen.
  const bool is_heap = mapped != MAP_FAILED && len == kPrecompiledHeapBytes &&
                       (flags & ~MAP_FIXED) == (MAP_PRIVATE | MAP_ANONYMOUS);
  if (has_huge_pages && is_heap) {
    const bool granted = madvise(mapped, len, MADV_HUGEPAGE) == 0;
    heap = granted ? mapped : nullptr;
  }
  return mapped;
}
// NOLINTEND(readability-identifier-naming,performance-no-int-to-ptr)

}  // namespace cubinet
