#include <unistd.h>

#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/in_order.h"
#include "base/paths.h"
#include "base/status.h"
#include "base/text.h"
#include "client/cli/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/rpc/manifest_entries.h"
#include "client/runtime/bundle/writer.h"
#include "proto/host.h"

namespace cubinet {
namespace {

using Json = nlohmann::ordered_json;

struct BuildArguments {
  std::string manifest;
  std::string output;
  std::vector<std::string> targets;
  ManifestOverrides overrides;
  uint32_t jobs = std::max(8U, 2 * std::thread::hardware_concurrency());
  bool keep_going = false;
  bool index_only = false;
  bool json = false;
  ServerArguments server;
};

// Takes the results of a manifest in its order, and makes the bundle.
class Assembly {
 public:
  explicit Assembly(const BuildArguments& arguments) : arguments_(arguments) {}

  // Whether the build goes on.
  bool Take(const ManifestKernel& kernel, const std::string& target, Result result) {
    if (result.artifact.ok()) ++(result.hit ? hits_ : misses_);
    // Variants of one source repeat each other's warnings.
    for (const Diagnostic& diagnostic :
         result.artifact.ok() ? result.artifact->warnings : result.diagnostics) {
      if (shown_.insert(diagnostic.ToString()).second) std::cerr << diagnostic.ToString() + "\n";
    }
    const absl::Status status = result.artifact.status();
    if (!status.ok()) Record(kernel, target, status, !result.diagnostics.empty());
    // With no server, the other kernels would only fail in the same way.
    const bool hopeless =
        !status.ok() && !absl::IsInvalidArgument(status) && result.failed_stage.empty();
    results_.push_back(std::move(result));
    if (results_.size() == kernel.targets.Names().size()) Add(kernel, std::exchange(results_, {}));
    stopped_ = hopeless || (!failures_.empty() && !arguments_.keep_going);
    return !stopped_;
  }

  int Finish() && {
    const size_t count = writer_.entry_count();
    const bool writes = !stopped_ && count > 0;
    Json report = {{"output", nullptr},
                   {"kernels", count},
                   {"hits", hits_},
                   {"misses", misses_},
                   {"failures", failures_}};
    if (writes) {
      const absl::StatusOr<std::string> bytes = std::move(writer_).Finish();
      const absl::Status written =
          bytes.ok() ? ReplaceFile(arguments_.output, *bytes) : bytes.status();
      if (!written.ok()) return Fail(written);
      report.update({{"output", arguments_.output}, {"size", bytes->size()}});
      std::cerr << absl::StrCat(
          arguments_.output, ": ", Count(count, "kernel"), ", ", bytes->size(), " bytes (", misses_,
          " compiled, ", hits_, " cached",
          failures_.empty() ? "" : absl::StrCat(", ", failures_.size(), " FAILED"), ")\n");
    } else {
      std::cerr << "cubinet: " << arguments_.output << " was not written\n";
    }
    if (arguments_.json) PrintJson(report);
    return exit_status_;
  }

 private:
  // A kernel goes in for all its targets or for none.
  void Add(const ManifestKernel& kernel, const std::vector<Result>& results) {
    if (!std::ranges::all_of(results, [](const Result& result) { return result.artifact.ok(); }))
      return;
    absl::StatusOr<std::vector<Entry>> entries = EntriesOf(kernel, results);
    if (!entries.ok()) return Record(kernel, "", entries.status(), false);
    for (Entry& entry : *entries) {
      for (Variant& variant : entry.variants) {
        if (arguments_.index_only) variant.code = nullptr;
      }
      if (const absl::Status added = writer_.Add(std::move(entry)); !added.ok())
        Record(kernel, "", added, false);
    }
  }

  void Record(const ManifestKernel& kernel, const std::string& target, const absl::Status& status,
              bool explained) {
    const std::string message(status.message());
    failures_.push_back({{"id", kernel.id},
                         {"target", target.empty() ? Json() : Json(target)},
                         {"error", message}});
    const std::string subject =
        absl::StrCat(kernel.place, ": ", kernel.id, target.empty() ? "" : " for ", target);
    const bool brief = explained && absl::IsInvalidArgument(status);
    exit_status_ =
        std::max(exit_status_,
                 Fail(WithContext(brief ? Rejected(message.substr(0, message.find('\n'))) : status,
                                  subject)));
  }

  const BuildArguments& arguments_;
  BundleWriter writer_;
  // Of the kernel at hand.
  std::vector<Result> results_;
  std::set<std::string> shown_;
  Json failures_ = Json::array();
  size_t hits_ = 0;
  size_t misses_ = 0;
  bool stopped_ = false;
  int exit_status_ = kExitDone;
};

absl::Status Resolve(BuildArguments& arguments) {
  ManifestOverrides& overrides = arguments.overrides;
  overrides.targets = absl::StrJoin(arguments.targets, ",");
  if (!arguments.targets.empty())
    CUBINET_RETURN_IF_ERROR(TargetList::Parse(overrides.targets).status());
  if (!overrides.host.empty()) CUBINET_RETURN_IF_ERROR(ParseHost(overrides.host).status());
  if (arguments.jobs == 0 || arguments.jobs > kMaxClientJobs)
    return Rejected("--jobs must be from 1 to ", kMaxClientJobs);
  if (arguments.output.empty() || IsDirectory(arguments.output)) {
    arguments.output = JoinPath(arguments.output, StemOf(arguments.manifest) + ".bundle");
  }
  return CheckOutput(arguments.output, arguments.manifest);
}

int Build(BuildArguments& arguments) {
  const absl::StatusOr<ClientSettings> settings = arguments.server.Settings();
  const absl::Status usage = settings.ok() ? Resolve(arguments) : settings.status();
  if (!usage.ok()) return FailUsage(usage.message());
  const absl::StatusOr<Manifest> manifest = ReadManifest(arguments.manifest, arguments.overrides);
  if (!manifest.ok()) return FailInput(manifest.status());

  std::vector<std::pair<const ManifestKernel*, std::string>> jobs;
  for (const ManifestKernel& kernel : manifest->kernels) {
    for (std::string& target : kernel.targets.Names())
      jobs.emplace_back(&kernel, std::move(target));
  }
  Client client(*settings);
  Assembly assembly(arguments);
  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  const auto compile = [&](size_t index) {
    const auto& [kernel, target] = jobs[index];
    Task task = kernel->TaskFor(target);
    task.reproducer =
        absl::StrCat(arguments.output, ".", PlainNames().For(kernel->id), ".", target, ".repro");
    return client.Compile(task);
  };
  ProduceInOrder(jobs.size(), arguments.jobs, compile, [&](size_t index, Result result) {
    if (on_terminal) std::cerr << kClearLine;
    const bool more = assembly.Take(*jobs[index].first, jobs[index].second, std::move(result));
    if (on_terminal && more) std::cerr << absl::StrCat("[", index + 1, "/", jobs.size(), "]");
    return more;
  });
  if (on_terminal) std::cerr << kClearLine;
  return std::move(assembly).Finish();
}

}  // namespace

void AddBuildCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("build", "Compile a manifest's kernels into one bundle");
  const auto arguments = std::make_shared<BuildArguments>();
  command.Option("MANIFEST", "", arguments->manifest, "A TOML file; see below");
  command.Option("-o,--output", "BUNDLE", arguments->output, "Default: the manifest's name, here");
  command.Option("-t,--target", "TARGETS", arguments->targets, "In place of the manifest's");
  command.Option("--toolchain", "NAME", arguments->overrides.toolchain,
                 "In place of the manifest's");
  command.Option("--host", "TRIPLE", arguments->overrides.host,
                 "Where it will be launched: x86_64-linux-gnu or aarch64-linux-gnu (this machine)");
  command.Option("-j,--jobs", "N", arguments->jobs,
                 "Requests in flight (twice the cores, at least 8)");
  command.Flag("-k,--keep-going", arguments->keep_going,
               "Bundle the kernels that compile, and still fail");
  command.Flag("--index-only", arguments->index_only, "Leave the code out, for a loader to fetch");
  command.Flag("--json", arguments->json, "Print a summary as JSON");
  arguments->server.AddTo(command);
  command.Examples(R"(
  cubinet build kernels.toml -o kernels.bundle

  targets = ["sm_80", "sm_90a"]
  [[kernel]]
  id = "rms_norm_{dtype}"
  source = "rms_norm.cu"
  name = "rms_norm<{dtype}, 256, 4096>"
  tags = { op = "rms_norm", dtype = "{dtype}" }
  matrix = { dtype = ["float", "__half"] })");
  command.Action([arguments] { return Build(*arguments); });
}

}  // namespace cubinet
