#include "core/base/outputs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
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

bool IsBinary(const std::string& path) {
  std::array<char, 4096> start{};
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t size = read(file.get(), start.data(), start.size());
  return size > 0 && absl::StrContains(absl::string_view(start.data(), size), '\0');
}

bool IsWrittenByHand(const Output& output) {
  // No command writes a file with such a name, whatever it holds.
  static const std::set<std::string> kExtensions = {".c",   ".cc",  ".cpp",   ".crt", ".cu",
                                                    ".cuh", ".cxx", ".h",     ".hpp", ".key",
                                                    ".pem", ".pub", ".token", ".toml"};
  const bool is_empty = ReadFile(output.path, /*limit=*/0).ok();
  if (is_empty) return false;
  const std::string extension = LowerCaseExtension(FollowLinks(output.path));
  if (kExtensions.contains(extension)) return true;
  // Text under the name of a binary output is a placeholder, such as Git LFS leaves.
  static const std::set<std::string> kBinary = {".bundle", ".cubin", ".fatbin", ".ltoir"};
  if (kBinary.contains(extension) || IsBinary(output.path)) return false;
  const std::string text = ReadFile(output.path).value_or("");
  return std::ranges::none_of(
      output.marks, [&](absl::string_view mark) { return absl::StrContains(text, mark); });
}

}  // namespace

absl::Status CheckOutputs(const std::vector<Output>& outputs, const std::set<std::string>& inputs) {
  // By identity or, for a file that is not there yet, by its real path.
  std::map<std::string, std::string> known;
  bool any_exists = false;
  for (const auto& [output, marks] : outputs) {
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
  for (const Output& output : outputs) {
    if (!IsFile(output.path) || !IsWrittenByHand(output)) continue;
    return Rejected("the output would replace ", output.path,
                    ", which Cubinet did not make; name another, or delete it first");
  }
  return absl::OkStatus();
}

absl::Status CheckIsOurs(const std::string& output, absl::string_view mark) {
  const std::string content = IsFile(output) ? ReadFile(output).value_or("?") : "";
  if (content.empty() || absl::StrContains(content, mark)) return absl::OkStatus();
  return Rejected("this would replace ", output, ", which Cubinet did not make; move it away");
}

}  // namespace cubinet
