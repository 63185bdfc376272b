#include <algorithm>
#include <iostream>
#include <map>

#include "client/build/bundle_file.h"
#include "client/bundle/reader.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "core/base/outputs.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

struct MergeArguments {
  std::vector<std::string> bundles;
  std::string output;
};

// A bundle says these once for all targets of a kernel. Its source and options stay the first's.
absl::Status Combine(Entry& first, Entry more) {
  const char* conflict = first.tags != more.tags             ? "other tags"
                         : first.host != more.host           ? "another host"
                         : first.toolchain != more.toolchain ? "another toolchain"
                                                             : nullptr;
  if (conflict != nullptr) return Rejected(more.id, " has ", conflict, " in an earlier bundle");
  for (Variant& variant : more.variants) {
    const auto same = std::ranges::find(first.variants, variant.TargetName(), &Variant::TargetName);
    if (same == first.variants.end()) {
      first.variants.push_back(std::move(variant));
    } else if (same->digest != variant.digest || same->kernel != variant.kernel) {
      return Rejected(more.id, " has other code for ", variant.TargetName(),
                      " in an earlier bundle");
    }
  }
  return absl::OkStatus();
}

absl::Status AddEntries(const Bundle& bundle, SharedCode& code,
                        std::map<std::string, Entry>& entries) {
  return bundle.ForEach([&](Entry entry) -> absl::Status {
    for (Variant& variant : entry.variants) CUBINET_RETURN_IF_ERROR(code.Load(bundle, variant));
    const auto [known, is_new] = entries.try_emplace(entry.id, entry);
    return is_new ? absl::OkStatus()
                  : WithContext(Combine(known->second, std::move(entry)), bundle.name());
  });
}

int Merge(const MergeArguments& arguments) {
  if (arguments.output.empty()) return FailUsage("name the new bundle with -o");
  const absl::Status usage =
      CheckOutputs({arguments.output}, {arguments.bundles.begin(), arguments.bundles.end()});
  if (!usage.ok()) return FailUsage(usage.message());
  SharedCode code;
  BundleFile file(arguments.output, /*index_only=*/false);
  std::map<std::string, Entry> by_id;
  for (const std::string& path : arguments.bundles) {
    const absl::StatusOr<Bundle> bundle = Bundle::Open(path);
    const absl::Status status = bundle.ok() ? AddEntries(*bundle, code, by_id) : bundle.status();
    if (!status.ok()) return FailInput(status);
    if (bundle->incomplete()) file.MarkIncomplete();
    if (!bundle->signatures().empty())
      std::cerr << "cubinet: the signature of " << path
                << " does not carry over; `cubinet sign` adds one\n";
  }
  std::vector<Entry> entries;
  for (auto& [id, entry] : by_id) {
    std::ranges::sort(entry.variants, {}, [](const Variant& variant) {
      return std::pair(!variant.kernel.assembled, variant.kernel.target);
    });
    entries.push_back(std::move(entry));
  }
  std::ranges::stable_sort(entries, {}, &Entry::source);
  for (Entry& entry : entries) {
    if (const absl::Status status = file.Add(std::move(entry)); !status.ok()) return Fail(status);
  }
  const absl::Status written = file.Finish(std::nullopt).status();
  return written.ok() ? kExitDone : Fail(written);
}

}  // namespace

void AddMergeCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("merge", "Join bundles of other kernels or other targets");
  const auto arguments = std::make_shared<MergeArguments>();
  command.Option("BUNDLE", "", arguments->bundles, "");
  command.Option("-o,--output", "FILE", arguments->output, "The new bundle");
  command.Examples(R"(
  cubinet merge kernels.sm_80.bundle kernels.sm_90a.bundle -o kernels.bundle)");
  command.Action([arguments] { return Merge(*arguments); });
}

}  // namespace cubinet
