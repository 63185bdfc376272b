#include "server/code_digests.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/idle_comments.h"

namespace cubinet {
namespace {

constexpr size_t kMaxKnown = 100'000;

}  // namespace

// NVRTC's line info holds the size of each file. cicc sees only what the preprocessor wrote.
bool CodeDigests::Suit(const Job& job) {
  if (job.stage == Stage::kPreprocess) return true;
  return job.stage == Stage::kNvrtc && !HasLineInfo(job) &&
         std::ranges::count(job.arguments, "-dlto") == 0;
}

Digest CodeDigests::Of(const File& file, const JobContext& context) {
  if (const std::scoped_lock lock(mutex_); known_.contains(file.digest)) return known_[file.digest];
  const auto content = ContentOf(file, context);
  const absl::StatusOr<std::string> text =
      content.ok() ? CleanText(file.path, **content) : content.status();
  if (!text.ok()) return file.digest;
  const Digest digest = Digest::Of(WithoutIdleComments(*text));
  const std::scoped_lock lock(mutex_);
  if (known_.size() > kMaxKnown) known_.clear();
  return known_[file.digest] = digest;
}

}  // namespace cubinet
