#include "client/bundle/query.h"

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

uint64_t AlignmentIn(const Tags& tags) {
  const auto tag = tags.find(kAlignmentTag);
  return tag == tags.end() ? 1 : ParseAlignment(tag->second);
}

std::string TagMismatch(const Tags& tags, const Tags& wanted) {
  for (const auto& [name, value] : wanted) {
    const auto own = tags.find(name);
    if (name == kAlignmentTag) {
      if (AlignmentIn(tags) <= AlignmentIn(wanted)) continue;
      return absl::StrCat("it needs data aligned to ", AlignmentIn(tags), " bytes, not ", value);
    }
    if (own == tags.end()) return absl::StrCat("it has no tag '", name, "'");
    if (own->second != value)
      return absl::StrCat("its ", name, " is ", own->second, ", not ", value);
  }
  return "";
}

}  // namespace

uint64_t ParseAlignment(absl::string_view text) {
  uint64_t bytes = 0;
  return absl::SimpleAtoi(text, &bytes) && std::has_single_bit(bytes) ? bytes : 0;
}

absl::StatusOr<Tags> ParseTags(const std::vector<std::string>& texts) {
  Tags tags;
  for (const std::string& text : texts) {
    std::pair<std::string, std::string> tag = absl::StrSplit(text, absl::MaxSplits('=', 1));
    if (tag.first.size() == text.size()) return Rejected("the tag '", text, "' is not NAME=VALUE");
    absl::StripAsciiWhitespace(&tag.first);
    absl::StripAsciiWhitespace(&tag.second);
    if (!tags.insert(tag).second) return Rejected("the tag '", tag.first, "' is given twice");
  }
  if (AlignmentIn(tags) != 0) return tags;
  return Rejected("the alignment '", tags[kAlignmentTag], "' is not a power of two");
}

Candidate Judge(const Entry& entry, const Query& query) {
  Candidate candidate{entry.id, entry.tags, entry.Targets().Names(),
                      TagMismatch(entry.tags, query.tags)};
  if (!candidate.rejection.empty() || !query.device) return candidate;
  const absl::StatusOr<const Variant*> chosen =
      ChooseVariant(entry, *query.device, query.allow_ptx);
  if (chosen.ok()) candidate.targets = {(*chosen)->TargetName()};
  candidate.rejection = std::string(chosen.status().message());
  return candidate;
}

void SortBestFirst(std::vector<Candidate>& candidates) {
  std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) {
    const bool suits = candidate.rejection.empty();
    return std::tuple(!suits, suits ? ~AlignmentIn(candidate.tags) : 0,
                      absl::string_view(candidate.id));
  });
}

}  // namespace cubinet
