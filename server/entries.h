#pragma once

// Opaque entries. The record under a name's key is its content's digest, in hexadecimal.
// service.proto has the contracts.

#include "cache/cache.h"
#include "proto/entry_name.h"

namespace cubinet {

absl::Status PutEntry(Cache& cache, const EntryName& name, const Digest& content);
absl::StatusOr<Digest> GetEntry(Cache& cache, const EntryName& name);

}  // namespace cubinet
