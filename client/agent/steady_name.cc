#include "client/agent/steady_name.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/environment.h"
#include "core/base/paths.h"
#include "cubinet/digest.h"

namespace cubinet {
namespace {

// Whether Python's tempfile has made that file or folder: it lies in the temporary folder, and has
// eight random characters after "tmp" or the caller's prefix. A name that a person chose stays.
bool IsTemporary(const std::string& path) {
  constexpr size_t kRandom = 8;
  const std::string name = BaseName(path);
  const std::string stem = name.substr(0, name.rfind('.'));
  if (stem.size() <= kRandom) return false;
  const std::string prefix = stem.substr(0, stem.size() - kRandom);
  const bool looks_random = (prefix == "tmp" || prefix.ends_with('_')) &&
                            stem.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_",
                                                   prefix.size()) == std::string::npos;
  const std::string folder = ParentOf(path);
  return looks_random && !folder.empty() &&
         (folder == "/tmp" || folder == TidySpelling(Variable("TMPDIR")) ||
          folder + "/" == TidySpelling(Variable("TMPDIR")));
}

// The file itself, and all below its folder.
std::string Moved(const std::string& path, const std::string& from, const std::string& to) {
  if (from.empty()) return path;
  if (path == from) return to;
  const std::string folder = ParentOf(from) + "/";
  return path.starts_with(folder) ? JoinPath(ParentOf(to), path.substr(folder.size())) : path;
}

}  // namespace

SteadyName::SteadyName(const NvrtcCall& call) {
  if (call.name.empty()) return;
  const std::string& name = call.name[0];
  // The names of private symbols hold the file's name, but not its folder's.
  if (IsTemporary(ParentOf(name))) {
    temporary_ = name;
    steady_ = absl::StrCat("/cubinet/temporary/", BaseName(name));
  } else if (IsTemporary(name)) {
    temporary_ = name;
    // Different sources must not share those names.
    steady_ = absl::StrCat("/cubinet/temporary/", Digest::Of(call.source).Hex().substr(0, 16),
                           LowerCaseExtension(name));
  }
}

std::string SteadyName::ToServer(const std::string& path) const {
  return Moved(path, temporary_, steady_);
}

std::string SteadyName::FromServer(const std::string& path) const {
  return Moved(path, steady_, temporary_);
}

std::string SteadyName::InText(const std::string& text) const {
  if (steady_.empty()) return text;
  return absl::StrReplaceAll(text,
                             {{steady_, temporary_}, {ParentOf(steady_), ParentOf(temporary_)}});
}

}  // namespace cubinet
