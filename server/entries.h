#pragma once

// Opaque entries. service.proto has the contracts.
//
// Format 2 is a record under OpaqueName::RecordKey, with a NUL between its fields: "2", the
// content's digest in hexadecimal or nothing once it is removed, the seconds since 1970, the
// writer, the namespace and the key. Format 1 is the digest alone, under
// OpaqueName::FirstFormatKey; it counts while there is no record of format 2.

#include <string>
#include <vector>

#include "cache/cache.h"
#include "core/types/entry_name.h"

namespace cubinet {

absl::Status PutEntry(Cache& cache, const OpaqueName& name, const Digest& content,
                      const std::string& writer);
absl::StatusOr<Digest> GetEntry(Cache& cache, const OpaqueName& name);
absl::StatusOr<std::vector<EntryInfo>> ListEntries(Cache& cache, const EntryFilter& filter);
absl::Status RemoveEntry(Cache& cache, const OpaqueName& name);
// Gives their number.
absl::StatusOr<uint64_t> RemoveEntries(Cache& cache, const EntryFilter& filter);

}  // namespace cubinet
