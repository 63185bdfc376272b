#include "core/types/release.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr absl::string_view kDefaultNamespace = "default";
constexpr size_t kMaxPartBytes = 128;

absl::Status CheckPart(absl::string_view part) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("._+-", c);
  };
  if (!part.empty() && part.size() <= kMaxPartBytes && absl::ascii_isalnum(part[0]) &&
      std::ranges::all_of(part, allowed)) {
    return absl::OkStatus();
  }
  return Rejected("'", absl::CHexEscape(part.substr(0, 2 * kMaxPartBytes)),
                  "' is no name for a release or a namespace: it takes 1 to ", kMaxPartBytes,
                  " of A-Z a-z 0-9 . _ + - and starts with a letter or a digit");
}

}  // namespace

absl::StatusOr<ReleaseName> ReleaseName::Of(absl::string_view space, absl::string_view name) {
  if (space.empty()) space = kDefaultNamespace;
  CUBINET_RETURN_IF_ERROR(CheckPart(space));
  CUBINET_RETURN_IF_ERROR(CheckPart(name));
  return ReleaseName(space, name);
}

absl::StatusOr<ReleaseName> ReleaseName::Parse(absl::string_view text) {
  const size_t slash = text.find('/', 1);
  return slash == absl::string_view::npos ? Of("", text)
                                          : Of(text.substr(0, slash), text.substr(slash + 1));
}

std::string ReleaseName::Text() const {
  return space_ == kDefaultNamespace ? name_ : space_ + "/" + name_;
}

}  // namespace cubinet
