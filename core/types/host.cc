#include "core/types/host.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "core/base/status.h"

namespace cubinet {

absl::StatusOr<std::string> ParseHost(absl::string_view triple) {
  const std::string text = absl::StrReplaceAll(
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(triple)), {{"x86-64", "x86_64"}});
  const std::string processor = text.substr(0, text.find('-'));
  if (text == processor || absl::StrContains(text, "-linux")) {
    if (processor == "x86_64" || processor == "amd64") return kX86Host;
    if (processor == "aarch64" || processor == "arm64") return kArmHost;
  }
  return Rejected("the host '", triple, "' is neither ", kX86Host, " nor ", kArmHost);
}

}  // namespace cubinet
