#include "client/rpc/manifest_entries.h"

#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/status.h"
#include "proto/host.h"
#include "proto/option_table.h"

namespace cubinet {
namespace {

std::vector<std::string> Describe(const Options& options) {
  std::vector<std::string> texts;
  const Options defaults;
  ForEachOption([&](absl::string_view field, absl::string_view, auto member, int) {
    const auto& value = options.*member;
    using Value = std::remove_cvref_t<decltype(value)>;
    if (value == defaults.*member || field == "host") return;
    if constexpr (std::is_same_v<Value, uint32_t> || std::is_same_v<Value, std::string>) {
      texts.push_back(absl::StrCat(field, "=", value));
    } else if constexpr (std::ranges::range<Value>) {
      for (const auto& item : value) texts.push_back(absl::StrCat(field, "=", item));
    } else {
      texts.push_back(
          absl::StrCat(field, "=", std::optional<bool>(value).value_or(false) ? "true" : "false"));
    }
  });
  return texts;
}

absl::Status KeepNamed(const std::string& name, std::vector<Entry>& entries) {
  const std::string all = absl::StrJoin(
      entries, ", ", [](std::string* text, const Entry& entry) { *text += entry.id; });
  std::erase_if(entries, [&](const Entry& entry) {
    return entry.variants[0].kernel.name != name && entry.variants[0].kernel.symbol != name;
  });
  if (entries.size() == 1) return absl::OkStatus();
  return Rejected("'", name, "' names ", entries.empty() ? "no kernel" : "several kernels",
                  "; the source has ", all);
}

}  // namespace

absl::StatusOr<std::vector<Entry>> EntriesOf(const ManifestKernel& kernel,
                                             const std::vector<Result>& results) {
  CUBINET_ASSIGN_OR_RETURN(std::vector<Entry> entries, EntriesOf(results));
  if (!kernel.name.empty()) CUBINET_RETURN_IF_ERROR(KeepNamed(kernel.name, entries));
  if (kernel.task.options.relocatable)
    return Rejected("relocatable code cannot be launched; link it first");

  const Options& options = kernel.task.options;
  std::string host;
  if (FormatOfPath(kernel.source) == Format::kCuda) {
    CUBINET_ASSIGN_OR_RETURN(host, ParseHost(options.host.empty() ? kThisHost : options.host));
  }
  CUBINET_ASSIGN_OR_RETURN(const std::string source, ReadFile(kernel.task.sources[0]));
  const Digest source_digest = Digest::Of(source);
  for (Entry& entry : entries) {
    entry.id = entries.size() == 1 ? kernel.id : kernel.id + "/" + entry.id;
    entry.tags = kernel.tags;
    entry.source = kernel.source;
    entry.source_digest = source_digest;
    entry.options = Describe(options);
    entry.host = host;
    for (const Variant& variant : entry.variants) {
      for (const Rule& rule : kernel.rules) {
        const absl::Status kept = rule.Check(variant.kernel);
        if (!kept.ok()) return WithContext(kept, variant.kernel.name);
      }
    }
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
