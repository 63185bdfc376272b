// Preloaded into cicc and cudafe++ together with step_shim.cc, whose rules hold here too. It lets
// the server hand over their text piece by piece, and tell them late which source that is. See
// compiler/runners/front_ends.h for why.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <span>
#include <utility>

#include "compiler/job/front_end_calls.h"
#include "compiler/workers/nvidia/hermetic/fixed_addresses.h"
#include "compiler/workers/nvidia/hermetic/fixed_mappings.h"
#include "compiler/workers/nvidia/hermetic/step_channel.h"

namespace cubinet {
namespace {

// A place in the program's memory that holds a placeholder.
struct Copy {
  char* start;
  size_t name;
};

// The program has about a dozen. One that is missed shows in its result, which the server then
// drops.
std::array<Copy, 64> copies;
size_t copy_count = 0;
bool has_searched = false;
char** program_arguments = nullptr;
char* heap_start = nullptr;

__attribute__((constructor)) void NoteStart(int /*count*/, char** arguments) {
  program_arguments = arguments;
  heap_start = static_cast<char*>(sbrk(0));
}

bool IsWhole(const Copy& copy) {
  return std::memcmp(copy.start, PlaceholderOf(copy.name).data(), kPlaceholderSize) == 0;
}

void Search(char* start, const char* end) {
  while (end - start >= static_cast<ptrdiff_t>(kPlaceholderSize) && copy_count < copies.size()) {
    start = static_cast<char*>(
        memmem(start, end - start, kPlaceholderWord.data(), kPlaceholderWord.size()));
    if (start == nullptr || end - start < static_cast<ptrdiff_t>(kPlaceholderSize)) return;
    const Copy copy{start, static_cast<size_t>(start[kPlaceholderWord.size()] - '0')};
    if (copy.name < kLateNameCount && IsWhole(copy)) copies[copy_count++] = copy;
    start += kPlaceholderWord.size();
  }
}

// Only in the pages that are in use, as the others may not be readable.
// NOLINTBEGIN(performance-no-int-to-ptr)
void SearchPages(uintptr_t start, uintptr_t end) {
  const uintptr_t page_size = getpagesize();
  uintptr_t first_in_use = start / page_size * page_size;
  for (uintptr_t page = first_in_use; first_in_use < end; page += page_size) {
    unsigned char state = 0;
    if (page < end && mincore(reinterpret_cast<void*>(page), page_size, &state) == 0 &&
        (state & 1) != 0)
      continue;
    Search(reinterpret_cast<char*>(first_in_use), reinterpret_cast<char*>(page));
    first_in_use = page + page_size;
  }
}
// NOLINTEND(performance-no-int-to-ptr)

// The program has read its arguments and its first line by now, and its heap is still small.
void FindCopies() {
  has_searched = true;
  for (char** argument = program_arguments; *argument != nullptr; ++argument)
    Search(*argument, static_cast<char*>(rawmemchr(*argument, 0)) + 1);
  SearchPages(reinterpret_cast<uintptr_t>(heap_start), reinterpret_cast<uintptr_t>(sbrk(0)));
  SearchPages(FirstFixedAddress(), FirstFixedAddress() + FixedMappingsSize());
}

void BindNames() {
  const std::span found(copies.data(), std::exchange(copy_count, 0));
  if (found.empty()) return;
  std::array<char, kLateNameCount * kPlaceholderSize> names{};
  Ask(StepCall::kLateNames, "", names.data(), names.size());
  const char* name = names.data();
  for (size_t number = 0; number < kLateNameCount; ++number) {
    const size_t size = strnlen(name, kMaxLateName) + 1;
    for (const Copy& copy : found) {
      // The memory of a copy that was freed may hold something else by now.
      if (copy.name == number && IsWhole(copy)) std::memcpy(copy.start, name, size);
    }
    name += size;
  }
}

// The program measures these when it makes the module id, at the first external definition. That
// can lie in a header, and so come before the server's order to bind.
bool IsPartOfModuleId(const char* text) {
  return std::any_of(copies.begin(), copies.begin() + copy_count, [&](const Copy& copy) {
    return copy.start == text && copy.name <= kSourcePath;
  });
}

// The program opens its text a second time to quote a line in a message.
void OpenTextAnew(const char* path) {
  std::array<bool, kStepChannel> is_text{};
  for (int fd = 0; fd < kStepChannel; ++fd) is_text[fd] = IsOpenedAnewAfterFork(fd);
  for (int fd = 0; fd < kStepChannel; ++fd) {
    if (!is_text[fd]) continue;
    const int longer = Ask(StepCall::kOpenToRead, path).file;
    if (lseek(longer, lseek(fd, 0, SEEK_CUR), SEEK_SET) < 0 || dup2(longer, fd) < 0)
      _exit(kExitFault);
    close(longer);
  }
}

// False at the true end of the file.
bool ReadOn(FILE* file) {
  if (!IsOpenedAnewAfterFork(fileno(file))) return false;
  if (!has_searched) FindCopies();
  std::array<char, PATH_MAX> path;
  const StepOrder order = Ask(StepCall::kMoreText, "", path.data(), path.size()).answer.order;
  if (order == StepOrder::kNone) return false;
  if (order == StepOrder::kBindNamesAndReadOn) BindNames();
  OpenTextAnew(path.data());
  clearerr(file);
  return true;
}

__attribute__((noinline)) int NextAfterEnd(FILE* file) {
  const int error_before = errno;
  int next = EOF;
  while (next == EOF && ReadOn(file)) next = getc_unlocked(file);
  errno = error_before;
  return next;
}

}  // namespace
}  // namespace cubinet

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {

// Both programs read their text with these, from one thread.
int getc(FILE* file) {
  const int next = getc_unlocked(file);
  return next != EOF ? next : cubinet::NextAfterEnd(file);
}
int _IO_getc(FILE* file) { return getc(file); }

size_t strlen(const char* text) noexcept {
  if (text[0] == cubinet::kPlaceholderWord[0] && cubinet::IsPartOfModuleId(text))
    cubinet::BindNames();
  return static_cast<const char*>(rawmemchr(text, 0)) - text;
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
