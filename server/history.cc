#include "server/history.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "absl/strings/match.h"
#include "core/base/byte_reader.h"
#include "core/base/paths.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

constexpr size_t kKeysInAList = 12;
constexpr size_t kMaxDifferences = 100;

Digest RecordKey(const Digest& key) { return KeyBuilder("history/1").Add("key", key).Finish(); }

// Each names a list of the latest requests that have so much in common. Among the thousands of
// variants of one source, the narrow lists still hold a request's own last version.
std::array<Digest, 5> ListKeys(const Request& request) {
  const File& source = request.sources[0];
  KeyBuilder key("history-list/1");
  const Digest same_file = key.Add("file", BaseName(source.path)).Finish();
  const Digest same_names = key.Add("name", request.names).Finish();
  const Digest same_macros = key.Add("macro", request.options.defines).Finish();
  const Digest same_targets = key.Add("target", request.targets.Names()).Finish();
  const Digest same_content = KeyBuilder("history-list/1").Add("content", source.digest).Finish();
  return {same_targets, same_macros, same_names, same_file, same_content};
}

StoredRequest AsOfNow(const Request& request, const JobContext& context) {
  StoredRequest stored{
      .request = request,
      .toolchain_name = WholeToolchain(context).id().name,
      .compiler = RevisionsText(OwnRevisions(), StagesFor(request)),
      .time = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1)};
  stored.request.toolchain = WholeToolchain(context).id().digest.Hex();
  if (context.llvm != Digest()) stored.compiler += " LLVM=" + context.llvm.Hex().substr(0, 12);
  return stored;
}

// Another variant is further away than an earlier version of this one, however many headers were
// edited.
std::pair<size_t, size_t> Distance(const std::vector<Difference>& differences) {
  return {std::ranges::count_if(differences, &Difference::makes_a_variant), differences.size()};
}

}  // namespace

void History::Remember(const Digest& key, const Request& request, const JobContext& context) {
  cache_.PutRecord(
      RecordKey(key),
      PackRequest(AsOfNow(request, context), [&](const Digest& digest, absl::string_view content) {
        if (!cache_.store().HasContent(digest)) cache_.PutContent(digest, content);
      }));
  const MutexLock lock(lists_mutex_);
  for (const Digest& list : ListKeys(request)) {
    const std::string keys = absl::StrCat(key.bytes(), cache_.store().GetRecord(list).value_or(""));
    cache_.PutHint(list, keys.substr(0, kKeysInAList * Digest::kSize));
  }
}

std::optional<StoredRequest> History::Find(const Digest& key) {
  absl::StatusOr<StoredRequest> stored =
      UnpackRequest(cache_.GetRecord(RecordKey(key)).value_or(""),
                    [&](const Digest& digest) -> absl::StatusOr<std::string> {
                      if (std::optional<std::string> content = cache_.GetContent(digest))
                        return *std::move(content);
                      return absl::NotFoundError("");
                    });
  if (!stored.ok()) return std::nullopt;
  return *std::move(stored);
}

Explanation History::Explain(const Digest& key, const Request& request, const JobContext& context) {
  const StoredRequest asked = Find(key).value_or(AsOfNow(request, context));
  Explanation best{.key = key};
  std::set<Digest> seen = {key};
  for (const Digest& list : ListKeys(request)) {
    const std::string keys = cache_.GetRecord(list).value_or("");
    for (size_t at = 0; at < keys.size(); at += Digest::kSize) {
      const std::optional<Digest> other = ReadAt<Digest>(keys, at);
      if (!other || seen.contains(*other)) continue;
      seen.insert(*other);
      const std::optional<StoredRequest> earlier = Find(*other);
      if (!earlier || earlier->time > asked.time) continue;
      std::vector<Difference> differences = DifferencesOf(*earlier, asked);
      if (best.nearest && Distance(differences) >= Distance(best.differences)) continue;
      best.nearest = *other;
      best.differences = std::move(differences);
    }
  }
  if (const size_t count = best.differences.size(); count > kMaxDifferences) {
    best.differences.resize(kMaxDifferences);
    best.differences.push_back({.subject = absl::StrCat(count - kMaxDifferences, " more")});
  }
  return best;
}

}  // namespace cubinet
