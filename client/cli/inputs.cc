#include "client/cli/inputs.h"

#include <set>

#include "absl/strings/str_join.h"
#include "client/bundle/writer.h"
#include "client/fetcher/downloader.h"
#include "client/inventory/archive.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/types/format_table.h"

namespace cubinet {

bool IsSourceOrManifest(const std::string& path, bool compile_ptx) {
  const Format format = FormatOfPath(path);
  return IsManifestPath(path) || RowOf(format).is_source || (format == Format::kPtx && compile_ptx);
}

absl::StatusOr<Manifest> ManifestOf(const std::string& path, const TaskOptions& options,
                                    const std::string& toolchain) {
  const Task& task = options.task;
  const ManifestOverrides overrides{task.targets, toolchain, task.options.host};
  if (!IsManifestPath(path)) {
    if (task.targets.empty()) return Rejected("name the target for ", path, ", such as -t sm_90a");
    Manifest manifest{.path = path};
    ManifestKernel kernel{.place = path, .source = path, .task = task, .rules = options.rules};
    kernel.task.sources = {path};
    CUBINET_RETURN_IF_ERROR(manifest.Add(std::move(kernel), overrides));
    return manifest;
  }
  if (task.options != Options{.host = task.options.host} || !task.names.empty() ||
      !task.include_dirs.empty()) {
    return Rejected(
        path,
        " has its own options, names and folders; those on the command line are for a source");
  }
  CUBINET_ASSIGN_OR_RETURN(Manifest manifest, ReadManifest(path, overrides));
  for (ManifestKernel& kernel : manifest.kernels)
    kernel.rules.insert(kernel.rules.end(), options.rules.begin(), options.rules.end());
  return manifest;
}

Built BuildInMemory(Session& session, const Manifest& manifest, const BatchSettings& settings) {
  BundleWriter writer;
  const BatchEnd end = RunBatch(session, manifest, settings, [&](KernelOutcome& outcome) {
    for (Entry& entry : outcome.entries) CUBINET_RETURN_IF_ERROR(writer.Add(std::move(entry)));
    return absl::OkStatus();
  });
  absl::StatusOr<std::string> bytes = std::move(writer).Finish();
  return {end, bytes.ok() ? KernelFile::Own(*std::move(bytes), manifest.path) : bytes.status()};
}

absl::StatusOr<std::string> CodeOf(const KernelFile& kernel_file, const Variant& variant,
                                   Session& session) {
  absl::StatusOr<std::string> code = kernel_file.ReadCode(variant);
  if (absl::IsNotFound(code.status()))
    code = Downloader(session, "", /*pause=*/{}).Code(variant.digest, variant.key);
  return absl::IsDataLoss(code.status()) ? Rejected(code.status().message()) : std::move(code);
}

InventorySettings SettingsWith(Session& session) {
  return {
      .find_known = [&session](const Digest& file) { return session.cache().FindByContent(file); },
      .read_code = [&session](
                       const KernelFile& kernel_file,
                       const Variant& variant) { return CodeOf(kernel_file, variant, session); }};
}

absl::StatusOr<Inventory> OpenCompiled(const std::string& path, const InventorySettings& settings) {
  if (Bundle::IsAt(path)) {
    CUBINET_ASSIGN_OR_RETURN(KernelFile bundle, KernelFile::Open(path));
    return TakeInventory(std::move(bundle), settings);
  }
  CUBINET_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxMemberBytes));
  return TakeInventory(bytes, path, settings);
}

std::string TargetsOf(const Inventory& inventory) {
  std::set<std::string> targets;
  for (const Module& module : inventory.modules) {
    if (module.readable()) targets.insert(module.TargetName());
  }
  return absl::StrJoin(targets, ",");
}

absl::Status NoCodeFor(const std::string& path, const std::string& wanted) {
  CUBINET_ASSIGN_OR_RETURN(const Inventory whole, OpenCompiled(path, {}));
  const std::string present = TargetsOf(whole);
  return Rejected(path, " has no code for ", wanted, present.empty() ? "" : ", only for ", present);
}

}  // namespace cubinet
