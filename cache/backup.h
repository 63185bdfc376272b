#pragma once

// A backup is a data folder, with a file SHA256SUMS that lists all its files as `sha256sum` does.

#include <string>

#include "cache/pins.h"
#include "cache/store.h"

namespace cubinet {

// `folder` must not exist, and appears only once it is whole.
absl::Status MakeBackup(Store& store, Pins& pins, const std::string& data_dir,
                        const std::string& folder);

// Removes what an interrupted MakeBackup has left in the data folder.
void RemoveCheckpoint(const std::string& data_dir);

// Fills a data folder that has no cache yet. A damaged backup is refused.
absl::Status RestoreBackup(const std::string& backup, const std::string& data_dir);

// Closes the backups in a folder to other users, as new ones are.
void CloseBackups(const std::string& backup_dir);

}  // namespace cubinet
