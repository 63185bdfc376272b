// Preloaded into cc1plus, for what interpose.cc does for NVRTC: one clock, process id,
// working directory and set of files everywhere. Safety rests on the sandbox, not on this.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>

#include "compiler/job/virtual_paths.h"
#include "compiler/workers/nvidia/hermetic/file_table.h"
#include "compiler/workers/nvidia/hermetic/step_channel.h"

namespace cubinet {
namespace {

// Of cubinet.worker.JobReport. A message grows by appending fields.
enum ReportField : uint8_t { kHeadersRead = 2, kHeadersAbsent = 3 };

struct Node {
  FileRecord::Kind kind;
  std::string_view value;
  uint32_t number;
};

struct Files {
  std::map<std::string_view, Node> nodes;
  std::map<int, const Node*> opened;
  int report = -1;
  bool is_in_rest = false;
};

// A file that the compiler should have got must not pass for an absent one.
[[noreturn]] void GiveUp() {
  std::perror("cannot give the compiler its files");
  _exit(kExitFault);
}

int DescriptorIn(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? -1 : static_cast<int>(std::strtol(text, nullptr, 10));
}

std::string_view MapWhole(int fd) {
  const auto size = static_cast<size_t>(lseek(fd, 0, SEEK_END));
  if (size == 0) return {};
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (start == MAP_FAILED) GiveUp();
  return {static_cast<const char*>(start), size};
}

Files& TheFiles() {
  static Files& files = *[] {
    auto* read = new Files{.report = DescriptorIn(kReportVariable)};
    const std::string_view table = MapWhole(DescriptorIn(kTableVariable));
    for (const char* at = table.begin(); at < table.end();) {
      FileRecord record{};
      std::memcpy(&record, at, sizeof record);
      const char* value = at + sizeof record + record.path_size;
      const auto number = static_cast<uint32_t>(read->nodes.size() + 1);
      read->nodes.insert({{at + sizeof record, record.path_size},
                          {record.kind, {value, record.value_size}, number}});
      at = value + record.value_size;
    }
    return read;
  }();
  return files;
}

void WriteWhole(int fd, std::string_view bytes) {
  for (ssize_t done = 0; !bytes.empty(); bytes.remove_prefix(done)) {
    done = write(fd, bytes.data(), bytes.size());
    if (done < 0) GiveUp();
  }
}

// Appends one field in protobuf's wire format: its tag, its length as a varint, and its bytes.
// Protobuf itself is too much to load into every compiler.
void Report(int report, ReportField field, std::string_view text) {
  if (report < 0) return;
  std::string bytes(1, static_cast<char>(field << 3 | 2));
  size_t size = text.size();
  for (; size >= 0x80; size >>= 7) bytes += static_cast<char>(size | 0x80);
  bytes += static_cast<char>(size);
  WriteWhole(report, bytes.append(text));
}

const Node* Find(const char* asked) {
  const auto found = Escape(asked) ? TheFiles().nodes.end() : TheFiles().nodes.find(Resolve(asked));
  if (found != TheFiles().nodes.end()) return &found->second;
  errno = ENOENT;
  return nullptr;
}

int OpenReally(const char* path, int flags) {
  return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, 0));
}

int OpenToWrite(const char* path, int flags) {
  if (absl::StartsWith(path, "/proc/self/fd/")) return OpenReally(path, flags);
  // Nobody asked for this file, so it ends with the process.
  return memfd_create("scratch", 0);
}

int Open(const char* path, int flags) {
  if ((flags & O_ACCMODE) != O_RDONLY) return OpenToWrite(path, flags);
  // Only a split source has it, and in any other the call would end the program.
  if (std::getenv(kStepNameVariable) != nullptr && BaseName(path) == kRestFileName) {
    // What the rest looks for would come too late for the report.
    TheFiles().is_in_rest = true;
    return Ask(StepCall::kOpenToRead, path).file;
  }
  if (TheFiles().is_in_rest) _exit(kExitFault);
  const Node* node = Find(path);
  const bool is_file = node != nullptr && node->kind != FileRecord::kFolder;
  std::optional<std::string> name = Escape(path);
  if (!name) name = PathBelow(kWorkingDirectory, Resolve(path));
  if (name) Report(TheFiles().report, is_file ? kHeadersRead : kHeadersAbsent, *name);
  if (!is_file) {
    errno = ENOENT;
    return -1;
  }

  const bool real = node->kind != FileRecord::kContent;
  const int fd =
      real ? OpenReally(std::string(node->value).c_str(), O_RDONLY) : memfd_create("input", 0);
  if (fd < 0) GiveUp();
  if (!real) WriteWhole(fd, node->value);
  lseek(fd, 0, SEEK_SET);
  TheFiles().opened[fd] = node;
  return fd;
}

// GCC tells folders apart by their numbers, and `#pragma once` files by their times.
void Describe(const Node& node, off_t size, struct stat* info) {
  *info = {.st_dev = 1, .st_ino = node.number, .st_nlink = 1, .st_size = size};
  info->st_mode = node.kind == FileRecord::kFolder ? S_IFDIR | 0555 : S_IFREG | 0444;
  info->st_mtime = node.number;
}

}  // namespace
}  // namespace cubinet

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {

int open(const char* path, int flags, ...) { return cubinet::Open(path, flags); }

FILE* fopen(const char* path, const char* mode) {
  const int fd = cubinet::Open(path, mode[0] == 'r' ? O_RDONLY : O_RDWR);
  return fd < 0 ? nullptr : fdopen(fd, mode);
}

FILE* fopen64(const char* path, const char* mode) { return fopen(path, mode); }

int stat(const char* path, struct stat* info) noexcept {
  const cubinet::Node* node = cubinet::Find(path);
  if (node != nullptr) cubinet::Describe(*node, static_cast<off_t>(node->value.size()), info);
  return node != nullptr ? 0 : -1;
}

int fstat(int fd, struct stat* info) noexcept {
  if (syscall(SYS_fstat, fd, info) != 0) return -1;
  const auto opened = cubinet::TheFiles().opened.extract(fd);
  if (opened) cubinet::Describe(*opened.mapped(), info->st_size, info);
  return 0;
}

int __xstat(int /*version*/, const char* path, struct stat* info) noexcept {
  return stat(path, info);
}
int __fxstat(int /*version*/, int fd, struct stat* info) noexcept { return fstat(fd, info); }

char* getcwd(char* buffer, size_t size) noexcept {
  return buffer == nullptr ? strdup(cubinet::kWorkingDirectory)
                           : strncpy(buffer, cubinet::kWorkingDirectory, size);
}

time_t time(time_t* result) noexcept {
  if (result != nullptr) *result = 0;
  return 0;
}

pid_t getpid() noexcept { return 1; }

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
