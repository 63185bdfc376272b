#include "client/manifest/record.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/private_folder.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/types/host.h"
#include "core/types/key_builder.h"
#include "core/request/normalize.h"
#include "core/request/request_key.h"

namespace cubinet {
namespace {

std::string FilePath(const std::string& folder, const Digest& digest) {
  return JoinPath(folder, "files/" + digest.Hex());
}

absl::StatusOr<File> ReadRecorded(const std::string& folder, const Digest& digest,
                                  SourceCache& cache) {
  absl::StatusOr<File> file = cache.Read(FilePath(folder, digest));
  if (file.ok() && file->digest != digest) return Rejected(FilePath(folder, digest), " is damaged");
  return file;
}

absl::StatusOr<StoredRequest> ReadRequest(const std::string& folder, const std::string& path,
                                          SourceCache& cache) {
  CUBINET_ASSIGN_OR_RETURN(const File file, cache.Read(path));
  absl::StatusOr<StoredRequest> stored =
      UnpackRequest(*file.content, [&](const Digest& digest) -> absl::StatusOr<std::string> {
        CUBINET_ASSIGN_OR_RETURN(const File list, ReadRecorded(folder, digest, cache));
        return *list.content;
      });
  const absl::Status status = stored.ok() ? Normalize(stored->request).status() : stored.status();
  if (!status.ok()) return Rejected(path, ": ", status.message());
  return stored;
}

ManifestKernel KernelOf(const StoredRequest& stored, const std::string& folder,
                        const std::string& path) {
  const Request& request = stored.request;
  const File& source = request.sources[0];
  ManifestKernel kernel{
      .id = stored.id,
      .place = path,
      .source = source.path,
      .name = request.names.size() == 1 ? request.names[0] : "",
      .task = {.names = request.names,
               .options = request.options,
               .format = source.format,
               .toolchain = request.toolchain},
      .tags = stored.tags,
      .recorded = std::make_shared<RecordedFiles>(RecordedFiles{folder, path, source.digest})};
  if (request.options.host.empty()) kernel.task.options.host = kX86Host;
  if (!stored.id.empty()) return kernel;
  kernel.id = kernel.name.empty() ? StemOf(source.path) : kernel.name;
  for (const std::string& macro : request.options.defines) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(macro, absl::MaxSplits('=', 1));
    kernel.tags[parts.first] = parts.second;
  }
  return kernel;
}

}  // namespace

absl::Status AddToRecord(const std::string& folder, StoredRequest stored) {
  Request& request = stored.request;
  CUBINET_ASSIGN_OR_RETURN(request, Normalize(std::move(request)));
  if (request.options.relocatable ||
      !std::set{Format::kCubin, Format::kFatbin, Format::kPtx}.contains(request.emit))
    return absl::OkStatus();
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
  absl::Status status = CreateDirectories(JoinPath(folder, "files"));
  status.Update(CreatePrivateFolder(folder, RecordParts()));
  if (IsFile(path)) return absl::OkStatus();

  stored.time = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  const std::string bytes =
      PackRequest(std::move(stored), [&](const Digest& digest, absl::string_view content) {
        if (!IsFile(FilePath(folder, digest)))
          status.Update(ReplaceOwnFile(FilePath(folder, digest), content));
      });
  return status.ok() ? ReplaceOwnFile(path, bytes) : status;
}

absl::Status ReadRecord(const ManifestOverrides& overrides, Manifest& manifest) {
  CUBINET_ASSIGN_OR_RETURN(const std::string folder, RealPath(manifest.path));
  if (!IsDirectory(JoinPath(folder, "requests"))) {
    return Rejected(
        manifest.path,
        " is a folder, and not one that CUBINET_RECORD filled; name the manifest itself");
  }
  CloseToOthers(folder, RecordParts());
  SourceCache cache;
  std::map<std::string, ManifestKernel> by_digest;
  std::map<std::string, size_t> uses;
  // Programs ask for a manifest's id, so its latest version keeps it.
  std::map<std::string, std::pair<int64_t, std::string>> latest;
  for (const std::string& name : ListDirectory(JoinPath(folder, "requests"))) {
    if (name[0] == '.') continue;
    const std::string path = absl::StrCat(folder, "/requests/", name);
    CUBINET_ASSIGN_OR_RETURN(StoredRequest stored, ReadRequest(folder, path, cache));
    const auto [kernel, is_new] =
        by_digest.emplace(name.substr(0, name.find('-')), KernelOf(stored, folder, path));
    kernel->second.targets.cubins.merge(stored.request.targets.cubins);
    kernel->second.targets.ptx.merge(stored.request.targets.ptx);
    if (!stored.id.empty())
      latest[stored.id] = std::max(latest[stored.id], {stored.time, kernel->first});
    uses[kernel->second.id] += is_new ? 1 : 0;
  }
  // A source's variants are compressed against each other, so they go side by side.
  std::map<std::pair<std::string, std::string>, ManifestKernel*> in_order;
  for (auto& [digest, kernel] : by_digest) {
    if (uses[kernel.id] > 1 && latest[kernel.id].second != digest)
      kernel.id += "@" + digest.substr(0, 12);
    in_order[{kernel.source, kernel.id}] = &kernel;
  }
  for (const auto& [place, kernel] : in_order)
    CUBINET_RETURN_IF_ERROR(manifest.Add(std::move(*kernel), overrides));
  return absl::OkStatus();
}

absl::StatusOr<Request> RecordedFiles::RequestFor(const Task& task, SourceCache& cache) const {
  CUBINET_ASSIGN_OR_RETURN(StoredRequest stored, ReadRequest(folder, request_path, cache));
  for (auto* files : {&stored.request.sources, &stored.request.headers}) {
    for (File& file : *files) {
      CUBINET_ASSIGN_OR_RETURN(const File read, ReadRecorded(folder, file.digest, cache));
      file.content = read.content;
    }
  }
  return WithSettingsOf(task, std::move(stored.request));
}

}  // namespace cubinet
