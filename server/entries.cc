#include "server/entries.h"

#include <spdlog/spdlog.h>

#include <ctime>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/in_order.h"

namespace cubinet {
namespace {

constexpr const char* kFormat = "2";
constexpr size_t kReadsAtOnce = 16;

std::string ForLog(const OpaqueName& name) {
  return absl::StrCat(name.space(), "/", absl::CHexEscape(name.key().substr(0, 200)));
}

// `digest` is empty to remove it.
void Write(Cache& cache, const OpaqueName& name, const std::string& digest, std::string writer) {
  std::erase(writer, '\0');
  const std::vector<std::string> fields = {kFormat, digest,       absl::StrCat(std::time(nullptr)),
                                           writer,  name.space(), name.key()};
  cache.PutRecord(name.RecordKey(), absl::StrJoin(fields, absl::string_view("\0", 1)));
}

// Nothing if it was removed.
std::optional<EntryInfo> Parse(const std::string& record) {
  const std::vector<std::string> fields = absl::StrSplit(record, absl::MaxSplits('\0', 5));
  if (fields.size() != 6 || fields[0] != kFormat) return std::nullopt;
  const absl::StatusOr<Digest> content = Digest::FromHex(fields[1]);
  const absl::StatusOr<OpaqueName> name = OpaqueName::Of(fields[4], fields[5]);
  int64_t time = 0;
  if (!content.ok() || !name.ok() || !absl::SimpleAtoi(fields[2], &time)) return std::nullopt;
  return EntryInfo{*name, *content, fields[3], time};
}

absl::Status NoSuchEntry(const OpaqueName& name) {
  return absl::NotFoundError("the namespace " + name.space() + " has no entry with that key");
}

absl::StatusOr<Digest> DigestOf(Cache& cache, const OpaqueName& name) {
  if (const std::optional<std::string> record = cache.GetLatestRecord(name.RecordKey())) {
    const std::optional<EntryInfo> entry = Parse(*record);
    return entry ? absl::StatusOr<Digest>(entry->content) : NoSuchEntry(name);
  }
  const absl::StatusOr<Digest> content =
      Digest::FromHex(cache.GetLatestRecord(name.FirstFormatKey()).value_or(""));
  return content.ok() ? content : NoSuchEntry(name);
}

// Whoever removes code must not be told that it is gone while it can come back.
absl::Status ConfirmRemoval(Cache& cache) {
  if (!cache.Share()) return absl::UnavailableError("the bucket has not taken the removal");
  const std::string problem = cache.store().Problem();
  return problem.empty()
             ? absl::OkStatus()
             : absl::FailedPreconditionError(
                   "the removal holds only until a restart, since the store cannot write: " +
                   problem);
}

void Remove(Cache& cache, const OpaqueName& name) {
  Write(cache, name, "", "");
  // It would count again once the new record is evicted.
  if (cache.GetLatestRecord(name.FirstFormatKey()))
    cache.PutRecord(name.FirstFormatKey(), "removed");
  spdlog::info("removed the entry {}", ForLog(name));
}

}  // namespace

absl::Status PutEntry(Cache& cache, const OpaqueName& name, const Digest& content,
                      const std::string& writer) {
  if (!cache.Missing({content}).empty())
    return absl::NotFoundError("the server does not have " + content.Hex() + "; upload it");
  Write(cache, name, content.Hex(), writer);
  cache.Share();
  spdlog::info("put the entry {}: {}", ForLog(name), content.Hex());
  return absl::OkStatus();
}

absl::StatusOr<Digest> GetEntry(Cache& cache, const OpaqueName& name) {
  CUBINET_ASSIGN_OR_RETURN(const Digest content, DigestOf(cache, name));
  if (!cache.Missing({content}).empty()) return NoSuchEntry(name);
  return content;
}

absl::StatusOr<std::vector<EntryInfo>> ListEntries(Cache& cache, const EntryFilter& filter) {
  CUBINET_ASSIGN_OR_RETURN(const std::vector<Digest> keys,
                           cache.RecordKeys(std::string(OpaqueName::kRecordKeyStart)));
  std::vector<EntryInfo> entries;
  ProduceInOrder(
      keys.size(), kReadsAtOnce,
      [&](size_t index) { return Parse(cache.GetLatestRecord(keys[index]).value_or("")); },
      [&](size_t, std::optional<EntryInfo> entry) {
        if (entry && filter.Matches(*entry)) entries.push_back(*std::move(entry));
        return true;
      });
  if (cache.BucketFails()) return absl::UnavailableError("the bucket does not answer");
  return entries;
}

absl::Status RemoveEntry(Cache& cache, const OpaqueName& name) {
  absl::Status found = DigestOf(cache, name).status();
  if (!found.ok() && !cache.BucketFails()) return found;
  Remove(cache, name);
  return ConfirmRemoval(cache);
}

absl::StatusOr<uint64_t> RemoveEntries(Cache& cache, const EntryFilter& filter) {
  if (filter.space.empty() && filter.writer.empty())
    return Rejected("name a namespace or a writer");
  CUBINET_ASSIGN_OR_RETURN(const std::vector<EntryInfo> entries, ListEntries(cache, filter));
  for (const EntryInfo& entry : entries) Remove(cache, entry.name);
  CUBINET_RETURN_IF_ERROR(ConfirmRemoval(cache));
  return entries.size();
}

}  // namespace cubinet
