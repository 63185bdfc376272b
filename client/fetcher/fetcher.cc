#include "client/fetcher/fetcher.h"

#include "client/bundle/writer.h"
#include "client/disk_cache/download_turn.h"
#include "client/manifest/compile_kernel.h"
#include "client/manifest/manifest_entries.h"
#include "client/runtime/status_codes.h"
#include "core/base/status.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

absl::StatusOr<std::string> Answer(Fetcher& fetcher, const cubinet_fetch& fetch) try {
  if (fetch.release != nullptr) {
    const bool has_keys = fetch.struct_size > offsetof(cubinet_fetch, trusted_keys);
    return fetcher.downloader().IndexForLoader(fetch.release, fetch.refresh != 0,
                                               has_keys ? fetch.trusted_keys : "");
  }
  if (fetch.digest == nullptr) {
    return fetcher.FetchBundle(fetch.id, {fetch.device.capability, fetch.device.driver_cuda},
                               fetch.allow_ptx != 0);
  }
  CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(fetch.digest));
  CUBINET_ASSIGN_OR_RETURN(const Digest key, Digest::FromHex(fetch.key));
  return fetcher.downloader().Code(digest, key);
} catch (const std::exception& error) {
  return absl::InternalError(error.what());
}

}  // namespace

Result Fetcher::FetchResult(const ManifestKernel& kernel, const std::string& target, bool refresh) {
  Result result =
      refresh ? Result() : CompileKernel(session_, kernel, target, LookupDepth::kClientCache);
  if (result.artifact.ok()) return result;

  const std::string& cache_dir = session_.settings().cache_dir;
  const DownloadTurn turn(cache_dir,
                          KeyBuilder("turn/1").Add("id", kernel.id).Add("target", target).Finish());
  // A look-up comes first even where compiling is allowed: its short deadline finds a dead server.
  result = CompileKernel(session_, kernel, target, LookupDepth::kServerCache);
  if (absl::IsNotFound(result.artifact.status())) {
    if (allow_compile_) return CompileKernel(session_, kernel, target, LookupDepth::kCompiler);
    result.artifact = absl::NotFoundError(session_.server().Name() +
                                          " does not have it, and compiling is not allowed");
  }
  if (const absl::Status status = result.artifact.status();
      !status.ok() && !session_.settings().offline) {
    result.artifact = absl::Status(
        status.code(),
        absl::StrCat("the client cache in ", cache_dir, ": it is not there\n  ", status.message()));
  }
  return result;
}

absl::StatusOr<std::vector<Entry>> Fetcher::FetchEntries(ManifestKernel kernel,
                                                         absl::string_view id, const Device& device,
                                                         bool allow_ptx, bool refresh) {
  absl::Status refusal;
  while (true) {
    const absl::StatusOr<std::string> target = ChooseTarget(kernel, device, allow_ptx);
    if (!target.ok()) return WithContext(refusal.ok() ? target.status() : refusal, manifest_.path);
    CUBINET_ASSIGN_OR_RETURN(std::vector<Entry> entries,
                             EntriesOf(kernel, {FetchResult(kernel, *target, refresh)}, {}));
    // Only the code shows which driver and how much shared memory it needs.
    absl::Status fits;
    for (const Entry& entry : entries) {
      if (id.empty() || entry.id == id)
        fits.Update(ChooseVariant(entry, device, allow_ptx).status());
    }
    if (fits.ok()) return entries;
    refusal.Update(fits);
    const KernelInfo& tried = entries[0].variants[0].kernel;
    (tried.assembled ? kernel.targets.cubins : kernel.targets.ptx).erase(tried.target);
  }
}

absl::StatusOr<std::string> Fetcher::FetchBundle(absl::string_view id, const Device& device,
                                                 bool allow_ptx) {
  if (manifest_.path.empty()) return absl::NotFoundError("");
  const ManifestKernel* kernel = manifest_.Find(id);
  if (kernel == nullptr) return absl::NotFoundError(manifest_.path + ": no such kernel");
  CUBINET_ASSIGN_OR_RETURN(std::vector<Entry> entries,
                           FetchEntries(*kernel, id, device, allow_ptx, /*refresh=*/false));
  BundleWriter writer;
  for (Entry& entry : entries) CUBINET_RETURN_IF_ERROR(writer.Add(std::move(entry)));
  return std::move(writer).Finish();
}

absl::StatusOr<runtime::Fetcher> CreateFetcher(FetcherSettings settings) {
  if (settings.client.priority == Priority::kNormal) settings.client.priority = Priority::kUrgent;
  Manifest manifest;
  if (!settings.manifest.empty()) {
    CUBINET_ASSIGN_OR_RETURN(manifest, ReadManifest(std::move(settings.manifest)));
  }
  const auto fetcher = std::make_shared<Fetcher>(settings, std::move(manifest));
  CUBINET_RETURN_IF_ERROR(fetcher->downloader().status());
  return runtime::Fetcher([fetcher](const cubinet_fetch& asked) {
    const absl::StatusOr<std::string> answer = Answer(*fetcher, asked);
    const absl::string_view bytes =
        answer.ok() ? absl::string_view(*answer) : answer.status().message();
    asked.reply(&asked, bytes.data(), bytes.size());
    return ToRuntimeCode(answer.status().code());
  });
}

}  // namespace cubinet
