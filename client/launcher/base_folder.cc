#include "client/launcher/base_folder.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "core/base/files.h"
#include "core/base/paths.h"

namespace cubinet {
namespace {

// The options to which a path may be attached.
constexpr std::array kPrefixes = {"",         "-I",       "-isystem", "-iquote",   "-idirafter",
                                  "-include", "-imacros", "--ident=", "--sysroot="};
// The options whose value is text, or must stay absolute.
constexpr std::array kKeptValues = {"-D", "-U", "-o", "--orig_src_path_name"};

std::string Relative(const std::string& folder, const std::string& path) {
  const absl::StatusOr<std::string> real = RealPath(path);
  const auto from_folder = [&](const std::string& target) {
    return std::filesystem::path(target).lexically_relative(folder).string();
  };
  const std::string relative = from_folder(NormalizePath(path));
  if (!real.ok() || RealPath(relative) == real) return relative;
  // Links lead the plain answer elsewhere. The last one stays, as it names the file.
  const std::string parent = RealPath(ParentOf(path)).value_or("/");
  const std::string by_parent = from_folder(NormalizePath(JoinPath(parent, BaseName(path))));
  return RealPath(by_parent) == real ? by_parent : path;
}

std::string Rewritten(const std::string& base, const std::string& folder, const std::string& word) {
  for (const std::string prefix : kPrefixes) {
    if (!absl::StartsWith(word, prefix + "/")) continue;
    const std::string path = word.substr(prefix.size());
    if (absl::StrContains(path, "/tmpxft_") || !IsBelowBase(base, path)) return word;
    const std::string relative = Relative(folder, path);
    // It must not pass for an option.
    return prefix + (relative[0] == '-' || relative[0] == '@' ? "./" : "") + relative;
  }
  return word;
}

}  // namespace

bool IsBelowBase(const std::string& base, const std::string& path) {
  if (base.empty()) return false;
  return PathBelow(base, NormalizePath(path)) ||
         PathBelow(RealPath(base).value_or(base), NormalizePath(path));
}

void MakePathsRelative(const std::string& base, const std::string& folder, DryRun& run) {
  if (base.empty()) return;
  // A later command may read one, and must name it in the same way.
  std::set<std::string> outputs;
  for (NvccCommand& command : run.commands) {
    CommandWords& words = command.words;
    const std::string output = ValueOf(words, "-o");
    for (size_t i = 1; i < words.size(); ++i) {
      const bool is_kept =
          std::ranges::count(kKeptValues, words[i - 1]) != 0 || outputs.contains(words[i]);
      if (!is_kept) words[i] = Rewritten(base, folder, words[i]);
    }
    outputs.insert(output);
  }
}

}  // namespace cubinet
