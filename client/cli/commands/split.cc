#include <algorithm>
#include <iostream>
#include <memory>

#include "absl/strings/str_join.h"
#include "client/build/bundle_file.h"
#include "client/bundle/reader.h"
#include "client/bundle/writer.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "core/base/files.h"
#include "core/base/outputs.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

struct SplitArguments {
  std::string bundle;
  std::string folder = ".";
  std::vector<std::string> targets;
};

absl::StatusOr<std::string> PartFor(const Bundle& bundle, std::vector<Entry> entries,
                                    const std::string& target) {
  BundleWriter writer;
  SharedCode code;
  if (bundle.incomplete()) writer.MarkIncomplete();
  for (Entry& entry : entries) {
    std::erase_if(entry.variants,
                  [&](const Variant& variant) { return variant.TargetName() != target; });
    for (Variant& variant : entry.variants) {
      if (bundle.HasCode(variant)) CUBINET_RETURN_IF_ERROR(code.Load(bundle, variant));
    }
    if (!entry.variants.empty()) CUBINET_RETURN_IF_ERROR(writer.Add(std::move(entry)));
  }
  return std::move(writer).Finish();
}

int Split(const SplitArguments& arguments) {
  const absl::StatusOr<Bundle> bundle = Bundle::Open(arguments.bundle);
  if (!bundle.ok()) return FailInput(bundle.status());
  std::vector<Entry> entries;
  std::set<std::string> present;
  const absl::Status read = bundle->ForEach([&](Entry entry) {
    for (const Variant& variant : entry.variants) present.insert(variant.TargetName());
    entries.push_back(std::move(entry));
    return absl::OkStatus();
  });
  if (!read.ok()) return FailInput(read);
  if (!bundle->signatures().empty())
    std::cerr << "cubinet: the parts are not signed; `cubinet sign` does that\n";
  std::ranges::stable_sort(entries, {}, &Entry::source);

  std::vector<std::string> targets(present.begin(), present.end());
  if (!arguments.targets.empty()) {
    const absl::StatusOr<TargetList> wanted =
        TargetList::Parse(absl::StrJoin(arguments.targets, ","));
    if (!wanted.ok()) return FailUsage(wanted.status().message());
    targets = wanted->Names();
  }
  for (const std::string& target : targets) {
    if (present.contains(target)) continue;
    return Fail(Rejected(arguments.bundle, " has no code for ", target, ", only for ",
                         absl::StrJoin(present, ", ")));
  }
  if (const absl::Status made = CreateDirectories(arguments.folder); !made.ok()) return Fail(made);
  std::vector<std::string> paths;
  paths.reserve(targets.size());
  for (const std::string& target : targets) {
    paths.push_back(
        JoinPath(arguments.folder, absl::StrCat(StemOf(arguments.bundle), ".", target, ".bundle")));
  }
  if (const absl::Status clash = CheckOutputs({paths.begin(), paths.end()}, {arguments.bundle});
      !clash.ok())
    return FailUsage(clash.message());
  for (size_t i = 0; i < targets.size(); ++i) {
    const absl::StatusOr<std::string> part = PartFor(*bundle, entries, targets[i]);
    if (!part.ok()) return FailInput(part.status());
    if (const absl::Status written = ReplaceFile(paths[i], *part); !written.ok())
      return Fail(written);
    std::cout << paths[i] << "\n";
  }
  return kExitDone;
}

}  // namespace

void AddSplitCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("split", "Split a bundle into one for each target");
  const auto arguments = std::make_shared<SplitArguments>();
  command.Option("BUNDLE", "", arguments->bundle, "");
  command.Option("-o,--output", "DIR", arguments->folder, "Where NAME.TARGET.bundle goes (here)");
  command.Option("-t,--target", "TARGETS", arguments->targets, "Only these (all)");
  command.Examples(R"(
  cubinet split kernels.bundle -o parts       writes parts/kernels.sm_80.bundle, ...)");
  command.Action([arguments] { return Split(*arguments); });
}

}  // namespace cubinet
