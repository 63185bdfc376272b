#include "client/manifest/manifest_entries.h"

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/request/option_table.h"
#include "core/types/format_table.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

absl::Status KeepNamed(const std::string& name, std::vector<Entry>& entries) {
  const auto is_other = [&](const Entry& entry) {
    return entry.variants[0].kernel.name != name && entry.variants[0].kernel.symbol != name;
  };
  const std::string all = absl::StrJoin(
      entries, ", ", [](std::string* text, const Entry& entry) { *text += entry.id; });
  std::erase_if(entries, is_other);
  if (entries.size() == 1) return absl::OkStatus();
  return Rejected("'", name, "' names ", entries.empty() ? "no kernel" : "several kernels",
                  "; the source has ", all);
}

}  // namespace

absl::StatusOr<std::vector<Entry>> EntriesOf(const ManifestKernel& kernel,
                                             const std::vector<Result>& results,
                                             const Digest& source_digest) {
  CUBINET_ASSIGN_OR_RETURN(std::vector<Entry> entries, EntriesOf(results));
  if (!kernel.name.empty()) CUBINET_RETURN_IF_ERROR(KeepNamed(kernel.name, entries));
  if (kernel.task.options.relocatable)
    return Rejected("relocatable code cannot be launched; link it first");

  Options options = kernel.task.options;
  options.only_kernel.clear();
  std::string host = std::exchange(options.host, {});
  CUBINET_ASSIGN_OR_RETURN(host, ParseHost(host.empty() ? kThisHost : host));
  const Format format =
      kernel.task.format != Format::kUnspecified ? kernel.task.format : FormatOfPath(kernel.source);
  if (!RowOf(format).is_for_one_host) host.clear();
  for (Entry& entry : entries) {
    if (!kernel.id.empty()) entry.id = entries.size() == 1 ? kernel.id : kernel.id + "/" + entry.id;
    entry.tags = kernel.tags;
    entry.source = kernel.source;
    entry.source_digest = source_digest;
    entry.options = OptionTexts(options);
    entry.host = host;
  }
  return entries;
}

absl::StatusOr<std::string> ChooseTarget(const ManifestKernel& kernel, const Device& device,
                                         bool allow_ptx) {
  Entry outline;
  for (const Target& target : kernel.targets.cubins)
    outline.variants.push_back({{.target = target, .assembled = true}});
  for (const Target& target : kernel.targets.ptx) outline.variants.push_back({{.target = target}});
  CUBINET_ASSIGN_OR_RETURN(const Variant* chosen, ChooseVariant(outline, device, allow_ptx));
  return chosen->TargetName();
}

}  // namespace cubinet
