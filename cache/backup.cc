#include "cache/backup.h"

#include <sys/stat.h>

#include <filesystem>

#include "absl/strings/str_split.h"
#include "cache/data_folder.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr const char* kCheckpoint = ".cubinet-checkpoint";
constexpr const char* kPartial = ".cubinet-partial";
constexpr const char* kSums = "SHA256SUMS";

// Anew, and closed to other users from the start.
absl::Status CreateScratch(const std::string& path) {
  RemoveTree(path);
  return mkdir(path.c_str(), 0700) == 0 ? absl::OkStatus() : SystemError("create " + path);
}

absl::Status CopyTree(const std::string& from, const std::string& to) {
  std::error_code error;
  if (IsDirectory(from))
    std::filesystem::copy(from, to, std::filesystem::copy_options::recursive, error);
  return error ? absl::FailedPreconditionError(
                     absl::StrCat("cannot copy ", from, ": ", error.message()))
               : absl::OkStatus();
}

// The database comes last, since it marks a data folder as filled.
absl::Status CopyData(const std::string& from, const std::string& to) {
  for (const std::string part : {"pins", "db"}) {
    const std::string partial = JoinPath(to, kPartial);
    if (!IsDirectory(JoinPath(from, part))) continue;
    CUBINET_RETURN_IF_ERROR(CreateScratch(partial));
    CUBINET_RETURN_IF_ERROR(CopyTree(JoinPath(from, part), partial));
    CUBINET_RETURN_IF_ERROR(FolderObjects(to)->Sync());
    if (rename(partial.c_str(), JoinPath(to, part).c_str()) != 0)
      return SystemError("restore " + part);
  }
  return absl::OkStatus();
}

absl::Status WriteSums(const std::string& folder) {
  std::string lines;
  for (const std::string& name : ListTree(folder, SIZE_MAX).value_or(std::vector<std::string>())) {
    CUBINET_ASSIGN_OR_RETURN(const std::string content, ReadFile(JoinPath(folder, name)));
    absl::StrAppend(&lines, Digest::Of(content).Hex(), "  ", name, "\n");
  }
  return ReplaceOwnFile(JoinPath(folder, kSums), lines);
}

absl::Status CheckSums(const std::string& folder) {
  const absl::StatusOr<std::string> lines = ReadFile(JoinPath(folder, kSums));
  if (!lines.ok() || lines->empty())
    return Rejected(folder, IsDirectory(folder) ? " is no backup of cubinetd" : " does not exist");
  for (const absl::string_view line : absl::StrSplit(*lines, '\n', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, "  ");
    const absl::StatusOr<std::string> content = ReadFile(JoinPath(folder, parts.second));
    if (content.ok() && Digest::Of(*content).Hex() == parts.first) continue;
    return Rejected(
        JoinPath(folder, parts.second),
        " is missing or damaged. To save the rest, copy the backup and give that as --data-dir");
  }
  return absl::OkStatus();
}

absl::Status Fill(Store& store, Pins& pins, const std::string& data_dir,
                  const std::string& folder) {
  CUBINET_RETURN_IF_ERROR(CreateScratch(folder));
  // A checkpoint links to the live files, and so would share their damage.
  const std::string checkpoint = JoinPath(data_dir, kCheckpoint);
  CUBINET_RETURN_IF_ERROR(CreateScratch(checkpoint));
  CUBINET_RETURN_IF_ERROR(store.CopyTo(checkpoint));
  CUBINET_RETURN_IF_ERROR(CopyTree(checkpoint, folder));
  CUBINET_RETURN_IF_ERROR(pins.WhileUnchanged(
      [&] { return CopyTree(JoinPath(data_dir, "pins"), JoinPath(folder, "pins")); }));
  CUBINET_RETURN_IF_ERROR(WriteSums(folder));
  return FolderObjects(folder)->Sync();
}

}  // namespace

absl::Status MakeBackup(Store& store, Pins& pins, const std::string& data_dir,
                        const std::string& folder) {
  if (!FileStamp(folder).empty()) return Rejected(folder, " exists");
  const std::string partial = absl::StrCat(ParentOf(folder), "/", kPartial, "-", BaseName(folder));
  absl::Status status = Fill(store, pins, data_dir, partial);
  RemoveCheckpoint(data_dir);
  if (status.ok() && rename(partial.c_str(), folder.c_str()) != 0)
    status = SystemError("create " + folder);
  if (status.ok()) return status;
  RemoveTree(partial);
  return absl::FailedPreconditionError(status.message());
}

void RemoveCheckpoint(const std::string& data_dir) { RemoveTree(JoinPath(data_dir, kCheckpoint)); }

absl::Status RestoreBackup(const std::string& backup, const std::string& data_dir) {
  CUBINET_RETURN_IF_ERROR(Store::CheckFormat(backup));
  if (!ListDirectory(JoinPath(data_dir, "db")).empty() ||
      !ListDirectory(JoinPath(data_dir, "pins")).empty()) {
    return Rejected(data_dir, " has data, and a restore replaces none; name an empty --data-dir");
  }
  CUBINET_RETURN_IF_ERROR(CheckSums(backup));
  CUBINET_RETURN_IF_ERROR(ClaimDataFolder(data_dir));
  return CopyData(backup, data_dir);
}

void CloseBackups(const std::string& backup_dir) {
  for (const std::string& name : ListDirectory(backup_dir)) {
    const std::string folder = JoinPath(backup_dir, name);
    if (IsFile(JoinPath(folder, kSums)) && IsFile(JoinPath(folder, "FORMAT")))
      CloseDataFolder(folder);
  }
}

}  // namespace cubinet
