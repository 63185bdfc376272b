#include "client/manifest/record.h"

#include "absl/strings/str_split.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/private_folder.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

absl::StatusOr<File> ReadRecorded(const std::string& folder, const Digest& digest,
                                  SourceCache& cache) {
  absl::StatusOr<File> file = cache.Read(RecordedFilePath(folder, digest));
  if (file.ok() && file->digest != digest)
    return Rejected(RecordedFilePath(folder, digest), " is damaged");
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

absl::StatusOr<OpaqueName> ReadRecordedEntry(const std::string& path) {
  CUBINET_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  const std::vector<std::string> lines = absl::StrSplit(text, absl::MaxSplits('\n', 2));
  if (lines.size() != 3 || lines[0] != "1")
    return Rejected("it is damaged, or needs a newer Cubinet");
  return OpaqueName::Of(lines[1], lines[2]);
}

absl::StatusOr<Request> RecordedFiles::RequestFor(const Task& task, SourceCache& cache) const {
  CUBINET_ASSIGN_OR_RETURN(StoredRequest stored, ReadRecordedRequest(folder, request_path, cache));
  return WithSettingsOf(task, std::move(stored.request));
}

absl::StatusOr<StoredRequest> ReadRecordedRequest(const std::string& folder,
                                                  const std::string& path, SourceCache& cache) {
  CUBINET_ASSIGN_OR_RETURN(StoredRequest stored, ReadRequest(folder, path, cache));
  for (auto* files : {&stored.request.sources, &stored.request.headers}) {
    for (File& file : *files) {
      CUBINET_ASSIGN_OR_RETURN(const File read, ReadRecorded(folder, file.digest, cache));
      file.content = read.content;
    }
  }
  return stored;
}

}  // namespace cubinet
