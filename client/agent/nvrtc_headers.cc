#include "client/agent/nvrtc_headers.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/launcher/include_scan.h"
#include "client/sources/header_names.h"
#include "client/sources/source_cache.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/formats/cpp_source.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

// NVRTC takes an option's value after '=' or a space, as the next option, or right after its name.
std::vector<std::string> ValuesOf(const Fields& options, std::initializer_list<const char*> names) {
  std::vector<std::string> values;
  for (size_t i = 0; i < options.size(); ++i) {
    for (const char* name : names) {
      absl::string_view value = absl::StripAsciiWhitespace(options[i]);
      if (!absl::ConsumePrefix(&value, name)) continue;
      if (value.empty() && i + 1 < options.size()) value = options[i + 1];
      values.emplace_back(absl::StripAsciiWhitespace(absl::StripPrefix(value, "=")));
      break;
    }
  }
  return values;
}

}  // namespace

HeaderSearch HeaderSearch::Of(const NvrtcCall& call, std::string working_directory) {
  HeaderSearch search{.working_directory = std::move(working_directory),
                      .source_folder = ParentOf(call.name.empty() ? "" : call.name[0]),
                      .folders = ValuesOf(call.options, {"--include-path", "-I"})};
  for (const std::string& name : ValuesOf(call.options, {"--pre-include", "-include"}))
    search.includes.insert(absl::StrCat("\"", name, "\""));
  for (std::string& macro : ValuesOf(call.options, {"--define-macro", "-D"})) {
    // Only these could name a header, and the others differ from call to call.
    if (macro.find_first_of("<\"/") != std::string::npos) search.macros.insert(std::move(macro));
  }
  const auto add_includes = [&](const std::string& text) {
    for (const HeaderName& header : ScanIncludes(text).headers)
      search.includes.insert(header.quoted ? "\"" + header.name + "\"" : "<" + header.name + ">");
  };
  add_includes(call.source);
  std::ranges::for_each(call.header_texts, add_includes);
  return search;
}

bool HeaderSearch::MayInclude(const std::string& spelling) const {
  const auto holds_it = [&](const std::string& folder) {
    std::string start = TidySpelling(folder);
    if (!start.empty()) start += '/';
    // It neither climbs out of the folder nor enters a hidden one, such as .ssh.
    return spelling.starts_with(start) && spelling[start.size()] != '/' &&
           !absl::StrContains("/" + spelling.substr(start.size()), "/.");
  };
  const auto names_it = [&](const std::string& include) {
    return TidySpelling(include.substr(1, include.size() - 2)) == spelling;
  };
  // The working directory may be the user's home, of which only code is believed.
  return std::ranges::any_of(folders, holds_it) || std::ranges::any_of(includes, names_it) ||
         (holds_it(source_folder) && LooksLikeCode(spelling));
}

std::shared_ptr<const NvrtcHeaders::Files> NvrtcHeaders::Scan(const HeaderSearch& search) {
  LocalFiles& local = picture_->files;
  IncludeScan scan(local, search.folders);
  for (const std::string& macro : search.macros) scan.AddMacro(macro);
  for (const std::string& include : search.includes) {
    if (include.size() > 2) scan.AddInclude(search.source_folder, include);
  }
  for (const std::string& path : search.also) scan.AddFile(path);
  scan.Run();

  Files files;
  for (const auto& [path, node] : scan.found()) {
    const absl::StatusOr<const LocalFiles::Entry*> entry = local.Offer(*node);
    if (!entry.ok()) continue;
    const File file{node->path().substr(1), DigestFromBytes(node->digest()), (*entry)->content};
    files[TidySpelling(path)] = file;
    // NVRTC folds some ".." itself.
    if (absl::StrContains(path, "..") && local.Follow(NormalizePath(path)) == node)
      files[NormalizePath(path)] = file;
  }
  return std::make_shared<const Files>(std::move(files));
}

std::shared_ptr<const NvrtcHeaders::Files> NvrtcHeaders::Guess(const HeaderSearch& search) {
  if (!picture_ || picture_->files.folder() != search.working_directory)
    picture_.emplace(search.working_directory);
  const auto join = [](const auto& texts) { return JoinFields({texts.begin(), texts.end()}); };
  const std::string key =
      JoinFields({search.source_folder, join(search.folders), join(search.includes),
                  join(search.macros), join(search.also)});
  return picture_->guesses.Get(key, [&] { return Scan(search); });
}

bool NvrtcHeaders::IsCurrent(const std::string& path, const Digest& digest) {
  const std::string stamp = SettledStamp(path);
  if (!stamp.empty() && checked_[path] == std::pair(stamp, digest)) return true;
  if (!HasDigest(path, digest)) return false;
  checked_[path] = {stamp, digest};
  return true;
}

bool NvrtcHeaders::Knows(const std::string& path) {
  return picture_ && picture_->files.Follow(path) != nullptr;
}

void NvrtcHeaders::Forget() { picture_.reset(); }

}  // namespace cubinet
