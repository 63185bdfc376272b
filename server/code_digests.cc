#include "server/code_digests.h"

#include "core/base/text.h"
#include "core/formats/idle_comments.h"

namespace cubinet {
namespace {

constexpr size_t kMaxKnown = 100'000;

}  // namespace

// NVRTC's line info holds the size of each file. cicc sees only what the preprocessor wrote.
bool CodeDigests::Suit(const Job& job) {
  if (job.stage == Stage::kPreprocess) return true;
  return job.stage == Stage::kNvrtc && !job.traits.has_line_info && !job.traits.emits_lto;
}

Digest CodeDigests::Of(const File& file, const JobContext& context) {
  if (const MutexLock lock(mutex_); known_.contains(file.digest)) return known_[file.digest];
  const auto content = ContentOf(file, context);
  const absl::StatusOr<std::string> text =
      content.ok() ? CleanText(file.path, **content) : content.status();
  if (!text.ok()) return file.digest;
  const Digest digest = Digest::Of(WithoutIdleComments(*text));
  const MutexLock lock(mutex_);
  if (known_.size() > kMaxKnown) known_.clear();
  known_[file.digest] = digest;
  return digest;
}

}  // namespace cubinet
