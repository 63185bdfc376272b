#include "cache/pins.h"

#include <algorithm>
#include <ctime>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/status.h"

namespace cubinet {
namespace {

constexpr absl::string_view kFirstLine = "cubinet-pin 1";

}  // namespace

Pins::Pins(const std::string& data_dir, Store& store)
    : folder_(JoinPath(data_dir, "pins")), store_(store) {}

std::string Pins::PathOf(const ReleaseName& name) const {
  return absl::StrCat(folder_, "/", name.space(), "/", name.name());
}

absl::StatusOr<Pins::Pin> Pins::Read(const ReleaseName& name) const {
  CUBINET_ASSIGN_OR_RETURN(const std::string text, ReadFile(PathOf(name)));
  const auto damaged = [&] {
    return absl::DataLossError("the pin of " + name.Text() + " is damaged; pin it again");
  };
  const size_t end = text.rfind('\n') + 1;
  if (Digest::Of(text.substr(0, end)).Hex() != text.substr(end)) return damaged();
  const std::vector<absl::string_view> lines =
      absl::StrSplit(absl::string_view(text).substr(0, end), '\n', absl::SkipEmpty());
  if (lines.size() < 2 || lines[0] != kFirstLine) return damaged();
  const std::vector<absl::string_view> words = absl::StrSplit(lines[1], ' ');
  Pin pin{{name}, words[0] == "removed"};
  if (words.size() != 3 || !absl::SimpleAtoi(words[2], &pin.release.pinned_at)) return damaged();
  CUBINET_ASSIGN_OR_RETURN(pin.release.index, Digest::FromHex(words[1]));
  for (size_t i = 2; i < lines.size(); ++i) {
    CUBINET_ASSIGN_OR_RETURN(pin.code.emplace_back(), Digest::FromHex(lines[i]));
  }
  return pin;
}

absl::Status Pins::Write(const Pin& pin) const {
  std::string text = absl::StrCat(kFirstLine, "\n", pin.removed ? "removed " : "pinned ",
                                  pin.release.index.Hex(), " ", pin.release.pinned_at, "\n");
  for (const Digest& digest : pin.code) absl::StrAppend(&text, digest.Hex(), "\n");
  const std::string path = PathOf(pin.release.name);
  CUBINET_RETURN_IF_ERROR(CreateDirectories(ParentOf(path)));
  return ReplaceFileDurably(path, text + Digest::Of(text).Hex());
}

absl::Status Pins::Add(const Release& release, std::vector<Digest> code) {
  const std::scoped_lock lock(write_mutex_);
  const absl::StatusOr<Pin> earlier = Read(release.name);
  const auto extends = [&](const Digest& index) {
    const std::optional<std::string> before = store_.GetContent(index);
    return before && store_.GetContent(release.index).value_or("").starts_with(*before);
  };
  if (earlier.ok() && earlier->release.index != release.index && !extends(earlier->release.index)) {
    return absl::AlreadyExistsError(absl::StrCat(
        release.name.Text(), earlier->removed ? " was" : " is",
        " the name of another release, which clients may have cached; choose a new name"));
  }
  if (absl::IsUnavailable(earlier.status())) return earlier.status();
  const auto lacks = [&](const Digest& digest) { return !store_.GetContent(digest); };
  if (const size_t count = std::ranges::count_if(code, lacks) + (lacks(release.index) ? 1 : 0);
      count != 0) {
    return absl::NotFoundError(
        absl::StrCat("the server lacks ", count, " of the files of ", release.name.Text()));
  }
  CUBINET_RETURN_IF_ERROR(store_.Sync());
  // Pinning it again must not take anything out of the release.
  if (earlier.ok()) code.insert(code.end(), earlier->code.begin(), earlier->code.end());
  std::ranges::sort(code);
  code.erase(std::unique(code.begin(), code.end()), code.end());
  return Write({{release.name, release.index,
                 earlier.ok() ? earlier->release.pinned_at : std::time(nullptr)},
                false,
                std::move(code)});
}

absl::Status Pins::Remove(const ReleaseName& name) {
  const std::scoped_lock lock(write_mutex_);
  CUBINET_ASSIGN_OR_RETURN(const std::vector<Release> found, List(name));
  if (found.empty()) return absl::NotFoundError("no release " + name.Text() + " is pinned");
  return Write({found[0], true});
}

absl::StatusOr<std::vector<Release>> Pins::List(const std::optional<ReleaseName>& only) const {
  std::vector<ReleaseName> names;
  if (only) names.push_back(*only);
  for (const std::string& path : only ? std::vector<std::string>() : *ListTree(folder_, SIZE_MAX)) {
    if (auto name = ReleaseName::Parse(path); name.ok()) names.push_back(*std::move(name));
  }
  std::vector<Release> releases;
  for (const ReleaseName& name : names) {
    const absl::StatusOr<Pin> pin = Read(name);
    if (pin.ok() && !pin->removed) releases.push_back(pin->release);
    if (!pin.ok() && !absl::IsNotFound(pin.status())) return pin.status();
  }
  return releases;
}

}  // namespace cubinet
