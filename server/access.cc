#include "server/access.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "proto/retry_after.h"

namespace cubinet {
namespace {

constexpr uint64_t kMaxAccessFileBytes = uint64_t{16} << 20;
constexpr std::chrono::seconds kBurst{1};

// The text by which an access file says whom the grant is for.
std::string HolderText(const Grant& grant) {
  if (grant.token) return grant.token->Hex();
  if (grant.anyone) return "anyone = true";
  return '"' + grant.certificate + '"';
}

// The lines, without comments, of the table that names the grant's holder. Empty if none does. This
// must work on a file that does not parse.
std::set<absl::string_view> LinesOfGrant(absl::string_view text, const Grant& grant) {
  const std::string holder = HolderText(grant);
  std::set<absl::string_view> lines;
  bool names_holder = false;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    if (absl::StartsWith(line, "[[")) {
      if (names_holder) break;
      lines.clear();
    } else if (!line.empty()) {
      names_holder = names_holder || absl::StrContains(line, holder);
      lines.insert(line);
    }
  }
  if (!names_holder) lines.clear();
  return lines;
}

// What is left of `grants` while the file has a mistake, which must neither lock everybody out nor
// undo a revocation or a demotion. `before` is the text from which they were read.
std::vector<Grant> GrantsDespiteMistake(const std::vector<Grant>& grants, absl::string_view before,
                                        absl::string_view now) {
  std::vector<Grant> kept;
  for (Grant grant : grants) {
    const std::set<absl::string_view> lines = LinesOfGrant(now, grant);
    if (lines.empty()) continue;
    // What an edited grant should now allow is not known, so it gets the least.
    if (!std::ranges::includes(lines, LinesOfGrant(before, grant))) grant.role = Role::kRead;
    kept.push_back(std::move(grant));
  }
  return kept;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Access>> Access::Open(std::string path, uint32_t calls_per_second) {
  std::unique_ptr<Access> access(new Access(std::move(path), calls_per_second));
  const MutexLock lock(access->mutex_);
  access->Refresh();
  if (!access->problem_.ok()) return Rejected(access->problem_.message());
  return access;
}

void Access::Refresh() {
  if (path_.empty()) return;
  const std::string stamp = FileStamp(path_);
  // A file that could not be read may be readable now, and one that does not parse is no better.
  if (stamp == stamp_ && !stamp.empty() && (problem_.ok() || absl::IsInvalidArgument(problem_)))
    return;
  stamp_ = stamp;
  const absl::StatusOr<std::string> text = ReadFile(path_, kMaxAccessFileBytes);
  absl::StatusOr<std::vector<Grant>> grants = text.ok() ? ParseGrants(path_, *text) : text.status();
  if (!grants.ok() && grants.status() != problem_)
    spdlog::error("{}", std::string(grants.status().message()));
  problem_ = grants.status();
  if (!grants.ok()) {
    grants_ = GrantsDespiteMistake(grants_, good_text_, text.value_or(""));
    return;
  }
  grants_ = *std::move(grants);
  good_text_ = *text;
  spdlog::info("read {} grants", grants_.size());
}

absl::StatusOr<Grant> Access::Identify(absl::string_view token,
                                       const std::vector<std::string>& certificate_names) {
  if (path_.empty()) return Grant{.name = "anyone", .role = Role::kAdmin};
  Refresh();
  // Digests are compared, so the time of this tells nothing of a token.
  if (!token.empty()) {
    const auto found = std::ranges::find(grants_, std::optional(Digest::Of(token)), &Grant::token);
    if (found != grants_.end()) return *found;
    return absl::UnauthenticatedError(absl::StrCat(
        "the server does not know this token; it may have been revoked",
        problem_.ok() ? "" : ", or the fault is in the server's access file: see its log"));
  }
  auto found = std::ranges::find_if(grants_, [&](const Grant& grant) {
    return !grant.certificate.empty() &&
           std::ranges::count(certificate_names, grant.certificate) != 0;
  });
  if (found == grants_.end()) found = std::ranges::find(grants_, true, &Grant::anyone);
  if (found != grants_.end()) return *found;
  return absl::UnauthenticatedError(
      absl::StrCat(certificate_names.empty() ? "" : "no grant names this certificate, so ",
                   "the server needs a token; set CUBINET_TOKEN"));
}

absl::StatusOr<Grant> Access::Admit(absl::string_view token,
                                    const std::vector<std::string>& certificate_names) {
  const MutexLock lock(mutex_);
  CUBINET_ASSIGN_OR_RETURN(Grant grant, Identify(token, certificate_names));
  const Clock::time_point now = Clock::now();
  Clock::time_point& paid_until = paid_until_[grant.name];
  if (paid_until >= now + kBurst) {
    return Busy(absl::StrCat(grant.name, " makes more than ", calls_per_second_, " calls a second"),
                std::chrono::ceil<std::chrono::milliseconds>(paid_until - now - kBurst / 2));
  }
  paid_until =
      std::max(paid_until, now) + Clock::duration(std::chrono::seconds(1)) / calls_per_second_;
  return grant;
}

std::string Access::Problem() {
  const MutexLock lock(mutex_);
  Refresh();
  return std::string(problem_.message());
}

absl::Status CheckRole(const Grant& grant, Role needed) {
  if (grant.role >= needed) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat("this needs the role ", RoleName(needed),
                                                  ", and ", grant.name, " has ",
                                                  RoleName(grant.role)));
}

absl::Status CheckMayChange(const Grant& grant, const std::string& space) {
  if (grant.role == Role::kAdmin || std::ranges::count(grant.namespaces, space) != 0)
    return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat(grant.name, " may not change the namespace ", space));
}

}  // namespace cubinet
