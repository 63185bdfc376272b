#include "cache/pins.h"

#include <algorithm>
#include <ctime>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/base/in_order.h"
#include "core/base/paths.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr const char* kContent = "pins/v1/content";
constexpr std::array kNameFolders = {"pins/v1/names", "pins/v1/copies"};
constexpr size_t kCallsAtOnce = 16;
// Each is small, and in a bucket takes one round trip.
constexpr size_t kRecordsAtOnce = 64;

std::string PathOf(const char* folder, const ReleaseName& name) {
  return absl::StrCat(folder, "/", name.space(), "/", name.name());
}

absl::Status Lacking(const Digest& digest, const ReleaseName& name) {
  return absl::NotFoundError(
      absl::StrCat("the server lacks ", digest.Hex(), " of the release ", name.Text()));
}

// Gives the first error. It goes on after one, unless the storage itself is unavailable.
template <typename Work>
absl::Status ForEachAtOnce(const std::vector<Digest>& digests, Work work) {
  absl::Status first;
  ProduceInOrder(
      digests.size(), kCallsAtOnce, [&](size_t index) { return work(digests[index]); },
      [&](size_t, const absl::Status& status) {
        first.Update(status);
        return !absl::IsUnavailable(status);
      });
  return first;
}

}  // namespace

Pins::Pins(VerifiedObjects& objects, CacheHooks hooks)
    : objects_(objects), hooks_(std::move(hooks)) {
  hooks_.changed();
}

absl::StatusOr<Pins::Pin> Pins::Read(const ReleaseName& name) {
  absl::StatusOr<std::string> text = objects_.GetRecord(PathOf(kNameFolders[0], name));
  // The first record is written first, so the copy may be older. It counts only where the first is
  // absent or damaged.
  if (!text.ok() && !absl::IsUnavailable(text.status())) {
    absl::StatusOr<std::string> copy = objects_.GetRecord(PathOf(kNameFolders[1], name));
    if (!absl::IsNotFound(copy.status())) text = std::move(copy);
  }
  CUBINET_RETURN_IF_ERROR(text.status());
  const std::vector<absl::string_view> words =
      absl::StrSplit(*text, absl::ByAnyChar(" \n"), absl::SkipEmpty());
  Pin pin{{name}};
  if (words.size() < 3 || !absl::SimpleAtoi(words[2], &pin.release.pinned_at))
    return absl::DataLossError("the pin of " + name.Text() + " is damaged");
  pin.removed = words[0] == "removed";
  CUBINET_ASSIGN_OR_RETURN(pin.release.index, Digest::FromHex(words[1]));
  for (size_t i = 3; i < words.size(); ++i) {
    CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(words[i]));
    pin.content.push_back(digest);
  }
  return pin;
}

absl::StatusOr<std::vector<Pins::Pin>> Pins::ReadAll(std::map<std::string, std::string>& damaged) {
  std::set<std::string> paths;
  for (const char* folder : kNameFolders) {
    CUBINET_ASSIGN_OR_RETURN(const std::vector<std::string> listed,
                             objects_.unverified().List(folder, ""));
    paths.insert(listed.begin(), listed.end());
  }
  std::vector<ReleaseName> names;
  for (const std::string& path : paths) {
    if (absl::StatusOr<ReleaseName> name = ReleaseName::Parse(path); name.ok())
      names.push_back(*std::move(name));
  }
  std::vector<Pin> pins;
  absl::Status failure;
  ProduceInOrder(
      names.size(), kRecordsAtOnce, [&](size_t index) { return Read(names[index]); },
      [&](size_t index, absl::StatusOr<Pin> pin) {
        if (pin.ok()) {
          pins.push_back(*std::move(pin));
        } else if (absl::IsDataLoss(pin.status())) {
          damaged[names[index].Text()] = std::string(pin.status().message());
        } else if (!absl::IsNotFound(pin.status())) {
          failure = pin.status();
        }
        return failure.ok();
      });
  CUBINET_RETURN_IF_ERROR(failure);
  return pins;
}

absl::Status Pins::Write(const Pin& pin) {
  std::string text = absl::StrCat(pin.removed ? "removed " : "pinned ", pin.release.index.Hex(),
                                  " ", pin.release.pinned_at, "\n");
  for (const Digest& digest : pin.content) absl::StrAppend(&text, digest.Hex(), "\n");
  for (const char* folder : kNameFolders) {
    // All that was written before reaches the disk first, so a power cut spoils one of the two
    // records at most.
    CUBINET_RETURN_IF_ERROR(objects_.unverified().Sync());
    CUBINET_RETURN_IF_ERROR(objects_.PutRecord(PathOf(folder, pin.release.name), text));
  }
  return objects_.unverified().Sync();
}

// Removing a release is how one makes room, so it must work on a full disk.
absl::Status Pins::WriteRemoval(const Release& release) {
  const Pin removal{release, true};
  if (Write(removal).ok()) return absl::OkStatus();
  // The copy gives up its block to the first record, which then counts alone. A scrub restores it.
  CUBINET_RETURN_IF_ERROR(objects_.unverified().Delete(PathOf(kNameFolders[1], release.name)));
  const absl::Status written = Write(removal);
  const absl::StatusOr<Pin> now = Read(release.name);
  return now.ok() && now->removed ? absl::OkStatus() : written;
}

absl::Status Pins::Fill(const Pin& pin, bool verify) {
  return ForEachAtOnce(pin.content, [&](const Digest& digest) {
    absl::Status there = verify
                             ? objects_.GetContent(kContent, digest).status()
                             : objects_.unverified().Has(VerifiedObjects::NameOf(kContent, digest));
    if (there.ok() || absl::IsUnavailable(there)) return there;
    const std::optional<std::string> content = hooks_.find(digest);
    if (content) return objects_.PutContent(kContent, digest, *content);
    return Lacking(digest, pin.release.name);
  });
}

absl::Status Pins::Add(const Release& release, std::vector<Digest> code, const IndexCheck& check) {
  const MutexLock lock(write_mutex_);
  const absl::StatusOr<Pin> earlier = Read(release.name);
  if (!earlier.ok() && !absl::IsNotFound(earlier.status())) return earlier.status();
  Pin pin{{release.name, release.index, std::time(nullptr)}, false, std::move(code)};
  pin.content.push_back(release.index);
  if (!earlier.ok() || earlier->release.index != release.index) {
    const std::optional<std::string> index = hooks_.find(release.index);
    if (!index) return Lacking(release.index, release.name);
    const std::optional<std::string> before =
        earlier.ok() ? hooks_.find(earlier->release.index) : "";
    // A name stands for one release for ever. Its index may only grow, as by another signature.
    if (!before || !index->starts_with(*before)) {
      return absl::AlreadyExistsError(absl::StrCat(
          release.name.Text(), earlier->removed ? " was" : " is",
          " the name of another release, which clients may have cached; choose a new name"));
    }
    CUBINET_RETURN_IF_ERROR(check(*index, before->size()));
  }
  if (earlier.ok()) {
    // Pinning it again must not take anything out of the release.
    pin.content.insert(pin.content.end(), earlier->content.begin(), earlier->content.end());
    pin.release.pinned_at = earlier->release.pinned_at;
  }
  std::ranges::sort(pin.content);
  pin.content.erase(std::unique(pin.content.begin(), pin.content.end()), pin.content.end());

  // The content goes first, so that no record names what is not there.
  absl::Status status = Fill(pin, /*verify=*/true);
  if (status.ok()) status = Write(pin);
  // The release is incomplete and was not pinned, so what was copied for it is freed.
  if (absl::IsNotFound(status))
    DeleteUnused({pin.content.begin(), pin.content.end()}).IgnoreError();
  // Another node may just have removed a release with some of the same code.
  if (status.ok()) status = Fill(pin, /*verify=*/false);
  hooks_.changed();
  const MutexLock problems_lock(mutex_);
  if (status.ok()) problems_.erase(release.name.Text());
  return status;
}

absl::Status Pins::Remove(const ReleaseName& name) {
  const MutexLock lock(write_mutex_);
  const absl::StatusOr<Pin> pin = Read(name);
  if (absl::IsNotFound(pin.status()) || (pin.ok() && pin->removed))
    return absl::NotFoundError("no release " + name.Text() + " is pinned");
  CUBINET_RETURN_IF_ERROR(pin.status());
  CUBINET_RETURN_IF_ERROR(WriteRemoval(pin->release));
  {
    const MutexLock problems_lock(mutex_);
    problems_.erase(name.Text());
    known_.erase(name.Text());
  }

  return DeleteUnused({pin->content.begin(), pin->content.end()});
}

absl::Status Pins::DeleteUnused(std::set<Digest> unused) {
  std::map<std::string, std::string> damaged;
  CUBINET_ASSIGN_OR_RETURN(std::vector<Pin> others, ReadAll(damaged));
  // A release whose record cannot be read may need any of the content.
  if (!damaged.empty()) return absl::OkStatus();
  for (const Pin& other : others) {
    for (const Digest& digest : other.content) unused.erase(digest);
  }
  absl::Status status = ForEachAtOnce({unused.begin(), unused.end()}, [&](const Digest& digest) {
    if (const std::optional<std::string> content = GetContent(digest))
      hooks_.keep(digest, *content);
    return objects_.unverified().Delete(VerifiedObjects::NameOf(kContent, digest));
  });
  // Another node may have pinned some of it meanwhile.
  CUBINET_ASSIGN_OR_RETURN(others, ReadAll(damaged));
  for (Pin& other : others) {
    std::erase_if(other.content, [&](const Digest& digest) { return !unused.contains(digest); });
    status.Update(Fill(other, /*verify=*/false));
  }
  hooks_.changed();
  return status;
}

absl::StatusOr<std::vector<Release>> Pins::List(const std::optional<ReleaseName>& only) {
  if (only) {
    const absl::StatusOr<Pin> pin = Read(*only);
    const MutexLock lock(mutex_);
    const auto known = known_.find(only->Text());
    if (absl::IsUnavailable(pin.status()) && known != known_.end())
      return std::vector{known->second};
    if (!pin.ok() && !absl::IsNotFound(pin.status())) return pin.status();
    known_.erase(only->Text());
    if (!pin.ok() || pin->removed) return std::vector<Release>();
    known_.emplace(only->Text(), pin->release);
    return std::vector{pin->release};
  }
  std::map<std::string, std::string> damaged;
  CUBINET_ASSIGN_OR_RETURN(const std::vector<Pin> pins, ReadAll(damaged));
  std::vector<Release> releases;
  for (const Pin& pin : pins) {
    if (!pin.removed) releases.push_back(pin.release);
  }
  return releases;
}

std::optional<std::string> Pins::GetContent(const Digest& digest) {
  absl::StatusOr<std::string> content = objects_.GetContent(kContent, digest);
  if (!content.ok()) return std::nullopt;
  return *std::move(content);
}

absl::Status Pins::MendRecords(const ReleaseName& name) {
  bool due = false;
  for (const char* folder : kNameFolders) {
    bool has_old_secret = false;
    const absl::Status status = objects_.GetRecord(PathOf(folder, name), &has_old_secret).status();
    // A record under an earlier bucket key is rewritten, so that that key can be retired.
    due |= has_old_secret || absl::IsDataLoss(status) || absl::IsNotFound(status);
  }
  if (!due) return absl::OkStatus();
  // Read only now, since another node may have changed it.
  CUBINET_ASSIGN_OR_RETURN(const Pin pin, Read(name));
  return Write(pin);
}

void Pins::Scrub(const std::function<bool()>& go_on) {
  std::map<std::string, std::string> problems;
  const absl::StatusOr<std::vector<Pin>> pins = ReadAll(problems);
  if (!pins.ok()) return;
  for (const Pin& listed : *pins) {
    if (!go_on()) return;
    const MutexLock lock(write_mutex_);
    const ReleaseName& name = listed.release.name;
    MendRecords(name).IgnoreError();
    // The list was made without the lock, and the release may have been removed since.
    const absl::StatusOr<Pin> pin = Read(name);
    const absl::Status status = pin.ok() ? Fill(*pin, /*verify=*/true) : absl::OkStatus();
    if (absl::IsNotFound(status))
      problems[name.Text()] = absl::StrCat(status.message(), "; pin it again");
  }
  // A crash in the middle of Add or Remove leaves content that no release names.
  if (const auto names = objects_.unverified().List(kContent, ""); names.ok()) {
    std::set<Digest> stored;
    for (const std::string& name : *names) {
      if (const auto digest = Digest::FromHex(BaseName(name)); digest.ok()) stored.insert(*digest);
    }
    const MutexLock lock(write_mutex_);
    DeleteUnused(std::move(stored)).IgnoreError();
  }
  const MutexLock lock(mutex_);
  problems_ = std::move(problems);
}

std::vector<std::string> Pins::Problems() const {
  const MutexLock lock(mutex_);
  std::vector<std::string> texts;
  texts.reserve(problems_.size());
  for (const auto& [name, text] : problems_) texts.push_back(text);
  return texts;
}

absl::Status Pins::WhileUnchanged(const std::function<absl::Status()>& work) {
  const MutexLock lock(write_mutex_);
  return work();
}

}  // namespace cubinet
