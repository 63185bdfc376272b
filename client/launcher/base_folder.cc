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

std::string Relative(const std::string& base, const std::string& folder, const std::string& path) {
  const std::string plain = NormalizePath(path);
  const std::optional<std::string> below = PathBelow(base, plain);
  // The working directory has no link in it. A link that leads to the base must not count either,
  // and one below it stays if it can, as it may name the file.
  const std::string by_base = below ? JoinPath(RealPath(base).value_or(base), *below) : plain;
  const std::string by_parent = JoinPath(RealPath(ParentOf(path)).value_or("/"), BaseName(path));
  const absl::StatusOr<std::string> real = RealPath(path);
  for (const std::string& target : {by_base, by_parent}) {
    std::string relative = std::filesystem::path(NormalizePath(target)).lexically_relative(folder);
    // It must not pass for an option.
    if (relative[0] == '-' || relative[0] == '@') relative.insert(0, "./");
    if (!real.ok() || RealPath(relative) == real) return relative;
  }
  return path;
}

void NoteSpelling(const std::string& relative, const std::string& path, Spellings& spellings) {
  const auto folder_of = [](const std::string& file) {
    return file.substr(0, file.rfind('/') + 1);
  };
  if (IsDirectory(path)) {
    spellings.originals.emplace(relative + "/", absl::EndsWith(path, "/") ? path : path + "/");
    return;
  }
  spellings.originals.emplace(relative, path);
  spellings.originals.emplace(folder_of(relative), folder_of(path));
}

std::string Rewritten(const std::string& base, const std::string& folder, const std::string& word,
                      Spellings& spellings) {
  for (const std::string prefix : kPrefixes) {
    if (!absl::StartsWith(word, prefix + "/")) continue;
    const std::string path = word.substr(prefix.size());
    if (absl::StrContains(path, "/tmpxft_") || !IsBelowBase(base, path)) return word;
    const std::string relative = Relative(base, folder, path);
    NoteSpelling(relative, path, spellings);
    return prefix + relative;
  }
  return word;
}

// Whether `folder` lies in a temporary folder that does not hold `base`, as scikit-build-core's
// builds do. Relative paths would then spell out the base all the same, and tie the command to that
// folder's random name.
bool IsInOtherTemporary(const std::string& base, const std::string& folder, const DryRun& run) {
  const std::string temporaries = RealPath(ParentOf(run.variables.at("TMPDIR"))).value_or("/tmp");
  const std::optional<std::string> below = PathBelow(temporaries, folder);
  if (!below || IsBelowBase(base, folder)) return false;
  const std::string own = JoinPath(temporaries, below->substr(0, below->find('/')));
  return !PathBelow(NormalizePath(own), RealPath(base).value_or(base));
}

}  // namespace

bool IsBelowBase(const std::string& base, const std::string& path) {
  if (base.empty()) return false;
  return PathBelow(base, NormalizePath(path)) ||
         PathBelow(RealPath(base).value_or(base), NormalizePath(path));
}

std::string Spellings::Original(const std::string& path) const {
  if (originals.empty() || absl::StartsWith(path, "/")) return path;
  // The longest start that is known.
  for (size_t size = path.size();; --size) {
    const bool is_whole = size == path.size() || size == 0 || path[size - 1] == '/';
    const auto found = is_whole ? originals.find(path.substr(0, size)) : originals.end();
    if (found != originals.end()) return found->second + path.substr(size);
    if (size == 0) return path;
  }
}

Spellings MakePathsRelative(const std::string& base, const std::string& folder, DryRun& run) {
  Spellings spellings;
  if (base.empty() || IsInOtherTemporary(base, folder, run)) return spellings;
  // A later command may read one, and must name it in the same way.
  std::set<std::string> outputs;
  for (NvccCommand& command : run.commands) {
    CommandWords& words = command.words;
    const std::string output = ValueOf(words, "-o");
    for (size_t i = 1; i < words.size(); ++i) {
      const bool is_kept =
          std::ranges::count(kKeptValues, words[i - 1]) != 0 || outputs.contains(words[i]);
      if (!is_kept) words[i] = Rewritten(base, folder, words[i], spellings);
    }
    outputs.insert(output);
  }
  return spellings;
}

}  // namespace cubinet
