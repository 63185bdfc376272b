#include "server/entries.h"

namespace cubinet {

absl::Status PutEntry(Cache& cache, const EntryName& name, const Digest& content) {
  if (!cache.Missing({content}).empty())
    return absl::NotFoundError("the server does not have " + content.Hex() + "; upload it");
  cache.PutRecord(name.RecordKey(), content.Hex());
  cache.Share();
  return absl::OkStatus();
}

absl::StatusOr<Digest> GetEntry(Cache& cache, const EntryName& name) {
  absl::StatusOr<Digest> content =
      Digest::FromHex(cache.GetLatestRecord(name.RecordKey()).value_or(""));
  if (content.ok() && cache.Missing({*content}).empty()) return content;
  return absl::NotFoundError("the namespace " + name.space() + " has no entry with that key");
}

}  // namespace cubinet
