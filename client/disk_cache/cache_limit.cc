#include "client/disk_cache/cache_limit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "core/base/files.h"
#include "core/base/paths.h"

namespace cubinet {
namespace {

constexpr uint64_t kBlockBytes = 4096;

uint64_t BlocksOf(uint64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes; }

struct CachedFile {
  std::pair<time_t, int64_t> used;
  uint64_t blocks;
  std::string path;
};

void AddFiles(const std::string& folder, std::vector<CachedFile>& files) {
  for (const std::string& name : ListDirectory(folder)) {
    std::string path = JoinPath(folder, name);
    struct stat info{};
    if (lstat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) continue;
    // The system keeps the time of reading, to a day, so a hit need write nothing.
    files.push_back(
        {std::max<std::pair<time_t, int64_t>>({info.st_atim.tv_sec, info.st_atim.tv_nsec},
                                              {info.st_mtim.tv_sec, info.st_mtim.tv_nsec}),
         BlocksOf(info.st_size), std::move(path)});
  }
}

void Trim(const std::string& root, uint64_t max_blocks) {
  std::vector<CachedFile> files;
  for (const std::string& kind : ListDirectory(root)) {
    // They are empty, and their holders delete them.
    if (kind == "locks") continue;
    const std::string folder = JoinPath(root, kind);
    for (const std::string& shard : ListDirectory(folder)) AddFiles(JoinPath(folder, shard), files);
  }
  std::ranges::sort(files, std::greater(), &CachedFile::used);
  uint64_t blocks = 0;
  for (const CachedFile& file : files) {
    blocks += file.blocks;
    if (blocks > max_blocks) unlink(file.path.c_str());
  }
}

}  // namespace

void NoteCacheWrite(const std::string& cache_dir, uint64_t bytes, uint64_t max_bytes) {
  const std::string root = JoinPath(cache_dir, "client/v1");
  // This file grows by one byte for each block that is written. So processes share a count without
  // a lock, and the cache is listed only once for each tenth of its size.
  const std::string counter = JoinPath(root, "written");
  const Fd file(open(counter.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file.valid() || !WriteAll(file.get(), std::string(BlocksOf(bytes), '.')).ok()) return;
  const uint64_t tenth = BlocksOf(max_bytes) / 10;
  // Of those who see it full, one can delete it.
  if (lseek(file.get(), 0, SEEK_END) > static_cast<off_t>(tenth) && unlink(counter.c_str()) == 0)
    Trim(root, 9 * tenth);
}

}  // namespace cubinet
