#include "cache/data_folder.h"

#include <algorithm>
#include <vector>

#include "cache/database.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/private_folder.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

std::vector<std::string> OwnNames() {
  return {"db", "pins", "FORMAT", "lock", "scrubbed", "SHA256SUMS"};
}

bool IsEmptyFile(const std::string& path) { return ReadFile(path, /*limit=*/0).ok(); }

// Any one sign will do, since the others may be damaged, or lost to a full disk.
bool WasMadeByAServer(const std::string& folder) {
  if (ReadFile(JoinPath(folder, "FORMAT"), /*limit=*/100).value_or("").starts_with(kFormatName))
    return true;
  if (Database::HasGenerations(JoinPath(folder, "db"))) return true;
  if (IsDirectory(JoinPath(folder, "pins/v1/names"))) return true;
  const std::vector<std::string> own = OwnNames();
  return IsEmptyFile(DataLockPath(folder)) && IsFile(JoinPath(folder, "scrubbed")) &&
         std::ranges::all_of(ListDirectory(folder), [&](const std::string& name) {
           return std::ranges::count(own, name) != 0 || name.starts_with("cubinetd.") ||
                  name == "identity" || name == "start.lock";
         });
}

}  // namespace

absl::Status ClaimDataFolder(const std::string& folder) {
  if (!WasMadeByAServer(folder)) {
    for (const char* name : {"FORMAT", "db", "pins", "scrubbed"}) {
      const std::string path = JoinPath(folder, name);
      if (IsFile(path) ? IsEmptyFile(path) : ListDirectory(path).empty()) continue;
      return Rejected(path, " is not a server's, and a server needs that name; give --data-dir a ",
                      "folder of its own");
    }
  }
  CUBINET_RETURN_IF_ERROR(CreateDirectories(folder));
  // These fail on a full disk, where nothing else can be stored either.
  for (const char* name : {"db", "pins"}) CreateDirectories(JoinPath(folder, name)).IgnoreError();
  CloseDataFolder(folder);
  return absl::OkStatus();
}

void CloseDataFolder(const std::string& folder) { CloseToOthers(folder, OwnNames()); }

}  // namespace cubinet
