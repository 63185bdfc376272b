#include <iostream>
#include <memory>

#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/disk_cache/client_cache.h"
#include "client/manifest/record.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/private_folder.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

absl::Status Share(const std::string& folder) {
  if (IsDirectory(JoinPath(folder, "client/v1"))) return ClientCache(folder).Share();
  if (IsDirectory(JoinPath(folder, "requests"))) return ShareFolder(folder, RecordParts());
  if (IsFile(JoinPath(folder, "db/CURRENT"))) return ShareFolder(folder, {"db", "pins"});
  // It is yet to be filled.
  if (ListDirectory(folder).empty()) return ShareFolder(folder, {});
  return Rejected(folder, " is no client cache, record, data folder or backup, and is not empty");
}

}  // namespace

void AddShareCommand(CommandLine& program) {
  CommandLine command = program.Subcommand(
      "share", "Let other users read a client cache, record, data folder or backup");
  const auto folder = std::make_shared<std::string>();
  command.Option("DIR", "", *folder, "It stays open as it grows");
  command.Examples(R"(
  CUBINET_CACHE_DIR=/opt/kernels cubinet prefetch --release ops-1.4.0
  cubinet share /opt/kernels)");
  command.Action([folder]() -> int {
    const absl::Status status = Share(*folder);
    if (!status.ok()) return Fail(status);
    std::cerr << "every user who can reach " << *folder << " may now read it\n";
    return kExitDone;
  });
}

}  // namespace cubinet
