#include <fcntl.h>
#include <sys/stat.h>

#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "client/build/build_report.h"
#include "client/build/bundle_file.h"
#include "client/build/depfile.h"
#include "client/build/lock_file.h"
#include "client/cli/commands/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/outputs.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr size_t kMostDriftShown = 20;

struct BuildArguments {
  std::string manifest;
  std::string output;
  TaskOptions options;
  BatchSettings batch;
  bool dry_run = false;
  bool index_only = false;
  std::string key;
  std::string release;
  bool write_lock = false;
  bool locked = false;
  std::string lock_file;
  bool json = false;
  std::string junit;
  std::string depfile;
  ServerArguments server;
};

std::vector<Output> OutputsOf(const BuildArguments& arguments) {
  // A build that moves to Cubinet may still have another compiler's depfile.
  const Output depfile = arguments.depfile.ends_with(".d")
                             ? AnyOutput(arguments.depfile)
                             : Output(arguments.depfile, {": \\\n  "});
  return {arguments.output,
          {arguments.junit, {"<testsuite"}},
          depfile,
          {arguments.write_lock ? arguments.lock_file : "", {"[toolchains]"}}};
}

// Those that the command line names.
std::set<std::string> NamedInputsOf(const BuildArguments& arguments) {
  std::set<std::string> inputs = {arguments.manifest, arguments.key,
                                  arguments.locked ? arguments.lock_file : ""};
  std::erase_if(inputs, [](const std::string& path) {
    return path == "-" || !(IsFile(path) || IsDirectory(path));
  });
  return inputs;
}

std::vector<std::string> StampsOf(const std::set<std::string>& paths) {
  std::vector<std::string> stamps;
  stamps.reserve(paths.size());
  for (const std::string& path : paths) stamps.push_back(IsFile(path) ? FileStamp(path) : "");
  return stamps;
}

class Build {
 public:
  Build(const BuildArguments& arguments, const ClientSettings& settings)
      : arguments_(arguments),
        session_(settings, {.is_build = true}),
        sources_(*session_.Sources()),
        report_(arguments.dry_run),
        bundle_(arguments.output, arguments.index_only) {}

  int Run() {
    const absl::Status ready = Prepare();
    if (!ready.ok()) Record(arguments_.manifest, Rejected(ready.message()));
    BatchEnd end{.complete = false};
    if (ready.ok() && drift_.empty())
      end = RunBatch(session_, manifest_, arguments_.batch,
                     [&](KernelOutcome& outcome) { return Take(outcome); });
    exit_status_ = std::max(exit_status_, ExitStatusOf(end.gravest_failure));
    // Only now are the sources and headers known.
    if (const absl::Status clash = CheckOutputs(OutputsOf(arguments_), sources_.paths());
        !clash.ok()) {
      return FailUsage(clash.message());
    }
    if (!drift_.empty()) RecordDrift();
    if (end.complete && drift_.empty() && !bundle_.empty())
      Record(arguments_.output, WriteOutputs());

    if (!arguments_.junit.empty())
      Record(arguments_.junit, ReplaceFile(arguments_.junit, report_.JUnit(arguments_.manifest)));
    if (!arguments_.dry_run && !arguments_.depfile.empty()) DateBundle();
    (arguments_.dry_run && !arguments_.json ? std::cout : std::cerr) << report_.Summary() + "\n";
    if (arguments_.json) PrintJson(report_.ToJson());
    return exit_status_;
  }

 private:
  absl::Status Prepare() {
    CUBINET_ASSIGN_OR_RETURN(key_, ReadSigningKey(arguments_.key));
    const Task& task = arguments_.options.task;
    CUBINET_ASSIGN_OR_RETURN(
        manifest_,
        ReadManifest(arguments_.manifest, {task.targets, task.toolchain, task.options.host}));
    const std::vector<Rule>& rules = arguments_.options.rules;
    for (ManifestKernel& kernel : manifest_.kernels) {
      kernel.rules.insert(kernel.rules.end(), rules.begin(), rules.end());
    }
    if (const auto old = BuildLock::Read(
            arguments_.write_lock && !task.targets.empty() ? arguments_.lock_file : "");
        old.ok()) {
      const std::vector<std::string> built = manifest_.kernels[0].targets.Names();
      for (const std::string& target : old->Targets()) {
        if (std::ranges::count(built, target) == 0)
          return Rejected(arguments_.lock_file, " would lose ", target,
                          "; lock all targets at once, or delete it first");
      }
    }
    if (arguments_.locked) {
      CUBINET_ASSIGN_OR_RETURN(lock_, BuildLock::Read(arguments_.lock_file));
      if (const auto catalog = session_.toolchains().Current(); catalog.ok())
        lock_.AdaptTo(*catalog);
      drift_ = lock_.ApplyTo(manifest_, /*some_targets=*/!task.targets.empty());
    }
    return absl::OkStatus();
  }

  absl::Status Take(KernelOutcome& outcome) {
    report_.Add(outcome);
    if (arguments_.locked) std::ranges::move(lock_.DriftOf(outcome), std::back_inserter(drift_));
    if (arguments_.dry_run || outcome.entries.empty()) return absl::OkStatus();
    if (arguments_.write_lock) {
      if (catalog_.toolchains.empty()) {
        CUBINET_ASSIGN_OR_RETURN(catalog_, session_.toolchains().Current());
      }
      lock_.Add(outcome, catalog_);
    }
    for (Entry& entry : outcome.entries) CUBINET_RETURN_IF_ERROR(bundle_.Add(std::move(entry)));
    return absl::OkStatus();
  }

  absl::Status WriteOutputs() {
    // What lacks kernels must not pass for a release.
    const bool whole = exit_status_ == kExitDone;
    if (!whole) bundle_.MarkIncomplete();
    CUBINET_ASSIGN_OR_RETURN(const BundleFile::Written written,
                             bundle_.Finish(whole ? key_ : std::nullopt, arguments_.release));
    report_.SetOutput(arguments_.output, written.size, written.digest);
    if (!whole && (key_ || arguments_.write_lock))
      std::cerr << "cubinet: a build with failures is neither signed nor locked\n";
    if (whole && arguments_.write_lock)
      CUBINET_RETURN_IF_ERROR(ReplaceFile(arguments_.lock_file, lock_.Text()));
    if (arguments_.depfile.empty()) return absl::OkStatus();
    Dependencies dependencies{sources_.paths(), sources_.absent_paths()};
    dependencies.files.insert(named_inputs_.begin(), named_inputs_.end());
    if (session_.settings().server.empty()) {
      // These change when a toolchain is added.
      for (const std::string& folder : DefaultToolchainDirectories()) {
        if (IsDirectory(folder)) dependencies.files.insert(folder);
      }
    }
    return ReplaceFile(arguments_.depfile, DepfileOf(arguments_.output, dependencies));
  }

  // Build tools go by time. The bundle must be newer than its folder, which may be among its
  // dependencies, and older than every input if it is not what they give now.
  void DateBundle() const {
    if (!IsFile(arguments_.output)) return;
    utimensat(AT_FDCWD, arguments_.output.c_str(), nullptr, 0);
    if (exit_status_ == kExitDone && StampsOf(named_inputs_) == named_stamps_ &&
        sources_.CheckUnchanged().ok()) {
      return;
    }
    const std::array<timespec, 2> long_ago = {{{.tv_sec = 1}, {.tv_sec = 1}}};
    utimensat(AT_FDCWD, arguments_.output.c_str(), long_ago.data(), 0);
  }

  void RecordDrift() {
    if (const size_t count = drift_.size(); count > kMostDriftShown) {
      drift_.resize(kMostDriftShown);
      drift_.push_back(absl::StrCat("and ", count - kMostDriftShown, " more"));
    }
    Record(arguments_.lock_file,
           Rejected("the build has drifted from ", arguments_.lock_file,
                    "; --lock would accept that:\n  ", absl::StrJoin(drift_, "\n  ")));
    exit_status_ = kExitRejected;
  }

  void Record(const std::string& subject, const absl::Status& status) {
    if (status.ok()) return;
    report_.AddFailure(subject, status);
    exit_status_ = std::max(exit_status_, Fail(status));
  }

  const BuildArguments& arguments_;
  const std::set<std::string> named_inputs_ = NamedInputsOf(arguments_);
  const std::vector<std::string> named_stamps_ = StampsOf(named_inputs_);
  Session session_;
  SourceCache& sources_;
  Manifest manifest_;
  std::optional<SigningKey> key_;
  BuildLock lock_;
  Catalog catalog_;
  std::vector<std::string> drift_;
  BuildReport report_;
  BundleFile bundle_;
  int exit_status_ = kExitDone;
};

absl::Status Resolve(BuildArguments& arguments) {
  CUBINET_RETURN_IF_ERROR(arguments.options.Resolve());
  CUBINET_RETURN_IF_ERROR(ResolveRelease(arguments.release));
  if (!arguments.release.empty() && arguments.key.empty())
    return Rejected("--release needs --sign");
  if (arguments.batch.jobs == 0 || arguments.batch.jobs > kMaxClientJobs)
    return Rejected("--jobs must be from 1 to ", kMaxClientJobs);
  if (arguments.write_lock && (arguments.locked || arguments.dry_run))
    return Rejected("--lock writes the lock file, and so cannot go with --locked or --dry-run");
  if (!arguments.lock_file.empty() && !arguments.write_lock && !arguments.locked)
    return Rejected("--lock-file needs --lock, to write it, or --locked, to check it");
  const std::string path =
      arguments.manifest == "-" ? "kernels" : NormalizePath(arguments.manifest);
  if (arguments.lock_file.empty())
    arguments.lock_file = NormalizePath(JoinPath(ParentOf(path), StemOf(path) + ".lock"));
  if (arguments.output.empty() || IsDirectory(arguments.output))
    arguments.output = JoinPath(arguments.output, StemOf(path) + ".bundle");
  arguments.batch.reproducer_prefix = arguments.output;
  if (arguments.dry_run) arguments.batch.depth = LookupDepth::kServerCache;
  CUBINET_RETURN_IF_ERROR(CheckOutputs(OutputsOf(arguments), NamedInputsOf(arguments)));
  // Other tools have lock files too.
  return absl::OkStatus();
}

}  // namespace

void AddBuildCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("build", "Compile a manifest's kernels into one bundle");
  const auto arguments = std::make_shared<BuildArguments>();
  Task& task = arguments->options.task;
  command.Option("MANIFEST", "", arguments->manifest,
                 "TOML, JSON Lines (- for stdin), or a folder that CUBINET_RECORD filled");
  command.Option("-o,--output", "BUNDLE", arguments->output, "Default: the manifest's name, here");
  arguments->options.AddTargetOption(command, "In place of the manifest's");
  command.Option("--toolchain", "NAME", task.toolchain, "In place of the manifest's");
  arguments->options.AddHostOption(command);
  arguments->options.AddRuleOption(command);
  command.Option("-j,--jobs", "N", arguments->batch.jobs,
                 "Requests in flight (twice the cores, at least 16)");
  command.Flag("-k,--keep-going", arguments->batch.keep_going,
               "Bundle the kernels that compile, and still fail");
  command.Flag("-n,--dry-run", arguments->dry_run, "Only count hits and misses");
  command.Flag("--index-only", arguments->index_only, "Leave the code out, for a loader to fetch");
  command.Section("Releases");
  command.Flag("--lock", arguments->write_lock,
               "Write the digests of toolchains and code to the lock file");
  command.Flag("--locked", arguments->locked,
               "Use the lock file's toolchains, and fail on any drift");
  command.Option("--lock-file", "FILE", arguments->lock_file,
                 "Default: beside the manifest, as NAME.lock");
  command.NonEmptyOption("--sign", "KEY", arguments->key, "A private key from `cubinet keygen`");
  command.NonEmptyOption("--release", "NAME", arguments->release,
                         "The name under which the signed bundle may be pinned");
  command.Section("Reports");
  command.Flag("--json", arguments->json, "Print the outcome of each kernel and target");
  command.Option("--junit", "FILE", arguments->junit, "Write them as JUnit XML");
  command.Option("--depfile", "FILE", arguments->depfile,
                 "Write what it depends on, for make or Ninja");
  arguments->server.AddTo(command);
  command.Examples(R"(
  cubinet build kernels.toml -o kernels.bundle
  cubinet build kernels.toml --locked --keep-going --junit report.xml --sign release.key
  python generate.py | cubinet build - -t sm_90a -o kernels.bundle

  targets = ["sm_80", "sm_90a"]
  [[kernel]]
  id = "rms_norm_{dtype}"
  source = "rms_norm.cu"
  name = "rms_norm<{dtype}, 256, 4096>"
  tags = { op = "rms_norm", dtype = "{dtype}" }
  matrix = { dtype = ["float", "__half"] })");
  command.Action([arguments] {
    const absl::StatusOr<ClientSettings> settings = arguments->server.Settings(Priority::kBatch);
    const absl::Status usage = settings.ok() ? Resolve(*arguments) : settings.status();
    // Never destroyed: freeing all that it holds would only delay the exit.
    return usage.ok() ? (new Build(*arguments, *settings))->Run() : FailUsage(usage.message());
  });
}

}  // namespace cubinet
