#include "core/request/nvcc_options.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr size_t kMaxOptions = 256;
// nvcc passes these on without acting on them itself.
constexpr absl::string_view kHostOptions =
    "-O0 -O1 -O2 -O3 -Os -fPIC -fpic -fconcepts -fno-strict-aliasing -fvisibility=hidden -Wall "
    "-Wextra";

constexpr std::array kOwnOptions = {kRelaxedConstexpr, kExtendedLambda, kStrictStandard,
                                    kSharedTemplateStubs};

// nvcc takes each of these with one dash or two.
std::string LongSpelling(const std::string& option) {
  const std::string spelled = option.starts_with("--") ? option : "-" + option;
  return spelled == "--expt-extended-lambda" ? kExtendedLambda : spelled;
}

bool IsAllowedForHost(absl::string_view option) {
  const std::set<absl::string_view> listed = absl::StrSplit(kHostOptions, ' ');
  if (listed.contains(option)) return true;
  return absl::ConsumePrefix(&option, "-Wno-") && option.size() < 64 &&
         option.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-") ==
             absl::string_view::npos;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> NormalizeNvccOptions(
    const std::vector<std::string>& options) {
  std::set<std::string> own;
  std::vector<std::string> host;
  for (const std::string& option : options) {
    absl::string_view rest = option;
    bool allowed = true;
    if (absl::ConsumePrefix(&rest, kHostOption)) {
      for (const absl::string_view each : absl::StrSplit(rest, ',', absl::SkipEmpty())) {
        allowed = allowed && IsAllowedForHost(each);
        host.push_back(absl::StrCat(kHostOption, each));
      }
    } else {
      const std::string spelled = LongSpelling(option);
      allowed = std::ranges::count(kOwnOptions, spelled) != 0;
      own.insert(spelled);
    }
    if (host.size() > kMaxOptions)
      return Rejected("more than ", kMaxOptions, " options for the host compiler");
    if (allowed) continue;
    return Rejected("the nvcc option '", option,
                    "' is not allowed; allowed here: ", absl::StrJoin(kOwnOptions, ", "), ", and ",
                    kHostOption, " with ", kHostOptions, " or -Wno-*");
  }
  host.insert(host.begin(), own.begin(), own.end());
  return host;
}

}  // namespace cubinet
