#include "client/session/recorder.h"

#include <unistd.h>

#include "absl/strings/str_join.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/private_folder.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "core/request/policy.h"
#include "core/request/request_key.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

absl::Status CreateParts(const std::string& folder) {
  for (const std::string& part : RecordParts())
    CUBINET_RETURN_IF_ERROR(CreateDirectories(JoinPath(folder, part)));
  return CreatePrivateFolder(folder, RecordParts());
}

absl::Status WriteRequest(const std::string& folder, const std::string& path,
                          StoredRequest stored) {
  absl::Status status = CreateParts(folder);
  if (IsFile(path)) return absl::OkStatus();
  stored.time = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  const std::string bytes =
      PackRequest(std::move(stored), [&](const Digest& digest, absl::string_view content) {
        if (!IsFile(RecordedFilePath(folder, digest)))
          status.Update(ReplaceOwnFile(RecordedFilePath(folder, digest), content));
      });
  return status.ok() ? ReplaceOwnFile(path, bytes) : status;
}

absl::Status AddToRecord(const std::string& folder, StoredRequest stored) {
  Request& request = stored.request;
  CUBINET_ASSIGN_OR_RETURN(request, Normalize(std::move(request)));
  if (request.options.relocatable ||
      !std::set{Format::kCubin, Format::kFatbin, Format::kPtx}.contains(request.emit))
    return absl::OkStatus();
  // A record is built into a bundle, for which only the targets count and not the kind of file.
  if (request.emit == Format::kPtx) request.targets = {.ptx = request.targets.All()};
  request.emit = Format::kFatbin;
  request.options.compress = false;

  const TargetList targets = std::exchange(request.targets, {});
  const Digest kernel = KeyBuilder("recorded/1")
                            .Add("request", RequestKey(request, {}))
                            .Add("toolchain", request.toolchain)
                            .Add("id", stored.id)
                            .Add("tags", absl::StrJoin(stored.tags, "\n", absl::PairFormatter("=")))
                            .Finish();
  request.targets = targets;
  const std::string path =
      absl::StrCat(folder, "/requests/", kernel.Hex(), "-",
                   Digest::Of(absl::StrJoin(targets.Names(), ",")).Hex().substr(0, 16));
  return WriteRequest(folder, path, std::move(stored));
}

}  // namespace

std::string RecordedFilePath(const std::string& folder, const Digest& digest) {
  return JoinPath(folder, "files/" + digest.Hex());
}

void Recorder::Add(StoredRequest stored, const Result& result) {
  if (!is_on() || !result.artifact.ok() || !Policy::Of(stored.request.options).is_recorded) return;
  if (stored.request.toolchain.empty()) stored.request.toolchain = settings_.toolchain;
  WarnOf(AddToRecord(settings_.record_dir, std::move(stored)));
}

void Recorder::AddCall(const Digest& key, const Digest& tool, Request request) {
  if (!is_on()) return;
  const std::string& folder = settings_.record_dir;
  WarnOf(WriteRequest(folder, JoinPath(folder, "calls/" + key.Hex()),
                      {.request = std::move(request), .id = tool.Hex()}));
}

void Recorder::AddEntry(const OpaqueName& name) {
  if (!is_on()) return;
  const std::string path = JoinPath(settings_.record_dir, "entries/" + name.RecordKey().Hex());
  WarnOf(CreateParts(settings_.record_dir));
  WarnOf(ReplaceOwnFile(path, absl::StrCat("1\n", name.space(), "\n", name.key())));
}

void Recorder::WarnOf(const absl::Status& status) {
  // A full disk must not stop the program that is being recorded.
  if (!status.ok() && !has_warned_.exchange(true)) {
    WriteAll(STDERR_FILENO,
             absl::StrCat("cubinet: warning: the record is not whole: ", status.message(), "\n"))
        .IgnoreError();
  }
}

}  // namespace cubinet
