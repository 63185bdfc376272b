#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/bundle/choose.h"

namespace cubinet {

// In a kernel's tags, the bytes to which its data must be aligned; in a query, those to which the
// caller's data is. A kernel without it takes any data. Other tags must be equal.
inline constexpr const char* kAlignmentTag = "alignment";

// 0 unless `text` is a power of two.
uint64_t ParseAlignment(absl::string_view text);

// From "NAME=VALUE" texts.
absl::StatusOr<Tags> ParseTags(const std::vector<std::string>& texts);

struct Query {
  Tags tags;
  // Without one, only tags count.
  std::optional<Device> device;
  bool allow_ptx = false;
};

struct Candidate {
  std::string id;
  Tags tags;
  // The one chosen for the query's device, or else all.
  std::vector<std::string> targets;
  // Empty if it suits.
  std::string rejection;
};

Candidate Judge(const Entry& entry, const Query& query);

// Those that suit come first. Among them, a kernel that needs more alignment does, since that is
// what makes it faster; then by id.
void SortBestFirst(std::vector<Candidate>& candidates);

}  // namespace cubinet
