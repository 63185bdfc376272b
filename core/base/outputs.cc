#include "core/base/outputs.h"

#include <sys/stat.h>

#include <map>

#include "absl/strings/match.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// The same for all names of a file. Empty if there is no regular file.
std::string IdentityOf(const std::string& path) {
  struct stat info{};
  const bool is_file = stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode);
  return is_file ? absl::StrCat(info.st_dev, ":", info.st_ino) : "";
}

// No command writes such a file.
bool IsWrittenByHand(const std::string& path) {
  static const std::set<std::string> kExtensions = {".c",   ".cc", ".cpp", ".cu",  ".cuh",
                                                    ".cxx", ".h",  ".hpp", ".key", ".toml"};
  return kExtensions.contains(LowerCaseExtension(path)) && !ReadFile(path, /*limit=*/0).ok();
}

}  // namespace

absl::Status CheckOutputs(const std::vector<std::string>& outputs,
                          const std::set<std::string>& inputs) {
  // By identity or, for a file that is not there yet, by its real path.
  std::map<std::string, std::string> known;
  bool any_exists = false;
  for (const std::string& output : outputs) {
    if (output.empty() || output == "-") continue;
    if (IsDirectory(output)) return Rejected("the output ", output, " is a folder");
    std::string identity = IdentityOf(output);
    if (identity.empty() && !FileStamp(output).empty()) continue;
    any_exists |= !identity.empty();
    if (identity.empty()) {
      const std::string path = FollowLinks(output);
      if (!IsDirectory(ParentOf(path)))
        return Rejected("the output's folder ", ParentOf(path), " does not exist");
      identity = JoinPath(RealPath(ParentOf(path)).value_or(""), BaseName(path));
    }
    if (const auto [other, is_new] = known.emplace(identity, output); !is_new) {
      return Rejected("the outputs ", other->second, " and ", output,
                      " are one file; name another");
    }
  }
  if (!any_exists) return absl::OkStatus();
  for (const std::string& input : inputs) {
    if (known.contains(IdentityOf(input)))
      return Rejected("the output would replace the input ", input, "; name another");
  }
  for (const std::string& output : outputs) {
    if (IsFile(output) && IsWrittenByHand(FollowLinks(output)))
      return Rejected("the output would replace ", output, ", which Cubinet did not make");
  }
  return absl::OkStatus();
}

absl::Status CheckIsOurs(const std::string& output, absl::string_view mark) {
  const std::string content = IsFile(output) ? ReadFile(output).value_or("?") : "";
  if (content.empty() || absl::StrContains(content, mark)) return absl::OkStatus();
  return Rejected("this would replace ", output, ", which Cubinet did not make; move it away");
}

}  // namespace cubinet
