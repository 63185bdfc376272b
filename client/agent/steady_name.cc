#include "client/agent/steady_name.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/environment.h"
#include "core/base/paths.h"
#include "cubinet/digest.h"

namespace cubinet {
namespace {

// A file that mkstemp has made, or one in a folder of mkdtemp's. Deeper ones are a project's.
bool IsTemporary(const std::string& path) {
  return std::ranges::any_of(
      std::array<std::string, 2>{Variable("TMPDIR"), "/tmp"}, [&](const std::string& given) {
        const std::string folder = TidySpelling(given);
        return folder.size() > 1 &&
               (ParentOf(path) == folder || ParentOf(ParentOf(path)) == folder);
      });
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
  if (call.name.empty() || !IsTemporary(call.name[0])) return;
  temporary_ = call.name[0];
  // Private symbols are told apart by the name, so different sources must not share one.
  const std::string hash = Digest::Of(call.source).Hex().substr(0, 16);
  steady_ = absl::StrCat("/cubinet/", hash, "/program", LowerCaseExtension(temporary_));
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
