#include "core/toolchain/toolchain.h"

#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/types/file_digest.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

constexpr int kFormatVersion = 1;

// Cubinet 0.1.0 recorded no target below sm_80. Asking ptxas would slow down every load.
void AddUnrecordedTargets(Toolchain::Description& description) {
  std::vector<Target>& targets = description.targets;
  if (targets.empty() || targets.front().number() < 80) return;
  const std::string& version = description.id.version;
  absl::string_view older;
  if (version.starts_with("11.") || version.starts_with("12.")) {
    older = "50 52 53 60 61 62 70 72 75";
  } else if (version.starts_with("13.")) {
    older = "75";
  }
  const std::set<Target> added = TargetList::Parse(older).value_or(TargetList()).cubins;
  targets.insert(targets.begin(), added.begin(), added.end());
}

absl::StatusOr<Toolchain::Description> ParseRecord(const std::string& text,
                                                   const std::string& folder) try {
  const auto record = nlohmann::json::parse(text);
  if (const int version = record.at("format_version"); version != kFormatVersion) {
    return Rejected("format ", version, " needs a newer Cubinet");
  }
  Toolchain::Description description{
      .id = {.name = BaseName(folder), .version = record.at("version")},
      .ptx_version = record.at("ptx_version"),
      .banners = record.value("banners", std::map<std::string, std::string>())};
  for (const std::string target : record.at("targets")) {
    CUBINET_ASSIGN_OR_RETURN(description.targets.emplace_back(), Target::Parse(target));
  }
  AddUnrecordedTargets(description);
  for (const auto& [name, entry] : record.at("files").items()) {
    CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(entry.at(1).get<std::string>()));
    description.files[name] = {NormalizePath(JoinPath(folder, entry.at(0).get<std::string>())),
                               digest, entry.at(2)};
  }
  description.id.digest = DigestOfToolchain(description.files);
  if (description.id.digest.Hex() != record.at("digest").get<std::string>())
    return Rejected("it has been altered");
  return description;
} catch (const nlohmann::json::exception& error) {
  return Rejected(error.what());
}

absl::Status CheckUnchanged(const ToolchainId& id, const ToolchainFile& file,
                            const absl::StatusOr<Digest>& now) {
  if (now.ok() ? *now == file.digest : !absl::IsNotFound(now.status())) return now.status();
  return absl::FailedPreconditionError(absl::StrCat(
      "the toolchain ", id.name, " is refused: ", file.path,
      now.ok() ? " has changed since it was added" : " is missing",
      ". Restore the file, or run `cubinet toolchain remove ", id.name, "` and add it again"));
}

}  // namespace

Digest DigestOfToolchain(const ToolchainFiles& files) {
  KeyBuilder key("toolchain/1");
  for (const auto& [name, file] : files) key.Add("file", name).Add("content", file.digest);
  return key.Finish();
}

Toolchain::Toolchain(Description description, std::string folder)
    : description_(std::move(description)), folder_(std::move(folder)) {
  for (const auto& [name, file] : files()) {
    if (!absl::StartsWith(name, kHeaderFolder)) programs_.push_back(file.path);
  }
}

std::string Toolchain::RecordPath(const std::string& folder) {
  return JoinPath(folder, "toolchain.json");
}

absl::Status Toolchain::Save(const Description& description, const std::string& folder) try {
  nlohmann::json record = {
      {"format_version", kFormatVersion},      {"version", description.id.version},
      {"digest", description.id.digest.Hex()}, {"ptx_version", description.ptx_version},
      {"banners", description.banners},        {"targets", nlohmann::json::array()}};
  for (const Target& target : description.targets) record["targets"].push_back(target.Name());
  for (const auto& [name, file] : description.files) {
    // A companion uses the files of the folder beside it, and the two may be moved together.
    const std::optional<std::string> beside = PathBelow(ParentOf(folder), file.path);
    record["files"][name] = {
        PathBelow(folder, file.path).value_or(beside ? "../" + *beside : file.path),
        file.digest.Hex(), file.stamp};
  }
  return ReplaceOwnFile(RecordPath(folder), record.dump());
} catch (const nlohmann::json::exception& error) {
  return Rejected("a toolchain's paths must be UTF-8: ", error.what());
}

absl::StatusOr<std::shared_ptr<const Toolchain>> Toolchain::Load(const std::string& folder) {
  CUBINET_ASSIGN_OR_RETURN(const std::string text, ReadFile(RecordPath(folder)));
  absl::StatusOr<Description> description = ParseRecord(text, folder);
  if (!description.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot use ", RecordPath(folder), ": ", description.status().message()));
  }
  return std::shared_ptr<const Toolchain>(new Toolchain(*std::move(description), folder));
}

absl::StatusOr<std::string> Toolchain::PathOf(absl::string_view role) const {
  const auto found = files().lower_bound(std::string(role));
  if (found != files().end() && absl::StartsWith(found->first, role)) return found->second.path;
  return Rejected("the toolchain ", id().name, " has no ", StemOf(StemOf(role)),
                  "; choose one that has (`cubinet toolchain list`)");
}

std::vector<std::string> Toolchain::Lacks() const {
  std::vector<std::string> lacks;
  if (!PathOf(kNvdisasmFile).ok()) lacks.emplace_back("nvdisasm");
  if (!PathOf(kJitLinkFile).ok()) lacks.emplace_back("nvjitlink");
  if (!PathOf(kFatbinFile).ok() && !PathOf(kFatbinaryFile).ok()) lacks.emplace_back("nvfatbin");
  if (!PathOf(kNvrtcFile).ok()) lacks.emplace_back("nvrtc");
  if (!PathOf(kCiccFile).ok()) lacks.emplace_back("nvcc");
  return lacks;
}

std::map<std::string, Tool> Toolchain::Tools() const {
  std::map<std::string, Tool> tools;
  for (const char* role : {kPtxasFile, kNvccFile, kCiccFile, kCc1plusFile, kTileirasFile}) {
    if (const auto file = files().find(role); file != files().end())
      tools[BaseName(role)].digest = file->second.digest;
  }
  if (PathOf(kNvrtcFile).ok())
    tools["nvrtc"].digest = files().lower_bound(kNvrtcFile)->second.digest;
  for (const auto& [name, banner] : description_.banners) tools[name].banner = banner;
  return tools;
}

absl::StatusOr<std::string> Toolchain::Read(const std::string& name) const {
  const auto found = files().find(name);
  if (found == files().end()) return Rejected("the toolchain ", id().name, " has no ", name);
  absl::StatusOr<std::string> content = ReadFile(found->second.path);
  CUBINET_RETURN_IF_ERROR(CheckUnchanged(
      id(), found->second,
      content.ok() ? absl::StatusOr<Digest>(Digest::Of(*content)) : content.status()));
  return content;
}

absl::Status Toolchain::Verify(Check check) const {
  for (const auto& [name, file] : files()) {
    if (check == Check::kProgramsIfTouched && absl::StartsWith(name, kHeaderFolder)) continue;
    const std::string stamp = FileStamp(file.path);
    if (check != Check::kAll && stamp == file.stamp) continue;
    const MutexLock lock(mutex_);
    if (check != Check::kAll && !stamp.empty() && newer_stamps_[name] == stamp) continue;
    CUBINET_RETURN_IF_ERROR(CheckUnchanged(id(), file, DigestOfFile(file.path)));
    newer_stamps_[name] = stamp;
  }
  return absl::OkStatus();
}

std::string Toolchain::ProgramStamps() const {
  std::string stamps;
  for (const std::string& path : programs_) absl::StrAppend(&stamps, FileStamp(path), " ");
  return stamps;
}

}  // namespace cubinet
