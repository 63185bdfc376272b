#include <cstdlib>
#include <iostream>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"

namespace cubinet {
namespace {

struct BisectArguments {
  std::vector<std::string> words;
  std::vector<std::string> toolchains;
  TaskOptions options;
  ServerArguments server;
};

// Whether a toolchain fails. An error ends the search.
using Trial = std::function<absl::StatusOr<bool>(const std::string& toolchain)>;

absl::StatusOr<bool> TryCommand(std::vector<std::string> words, const std::string& server,
                                const std::string& toolchain) {
  for (std::string& word : words) absl::StrReplaceAll({{"{toolchain}", toolchain}}, &word);
  if (!absl::StrContains(words[0], '/')) {
    const absl::StatusOr<std::string> path =
        words[0] == "cubinet" ? FindOwnProgram(words[0]) : FindOnPath(words[0]);
    if (!path.ok()) return Rejected(path.status().message());
    words[0] = *path;
  }
  setenv("CUBINET_TOOLCHAIN", toolchain.c_str(), 1);
  if (!server.empty()) setenv("CUBINET_SERVER", server.c_str(), 1);
  // Its output would mix with the answer.
  const absl::StatusOr<pid_t> pid = Spawn({.arguments = words, .descriptors = {-1, 2, 2}});
  if (!pid.ok()) return Rejected(pid.status().message());
  const int status = WaitForExit(*pid);
  // A shell's statuses for a command that it cannot run, and ours for wrong usage.
  if (status == 126 || status == 127 || (status == kExitUsage && BaseName(words[0]) == "cubinet")) {
    return Rejected("the command's status ", status, " says nothing of ", toolchain);
  }
  return status != 0;
}

absl::StatusOr<bool> TryBuild(Session& session, const BisectArguments& arguments,
                              const std::string& toolchain) {
  CUBINET_ASSIGN_OR_RETURN(const Manifest manifest,
                           ManifestOf(arguments.words[0], arguments.options, toolchain));
  absl::Status service;
  bool lacks_nvcc = false;
  const BatchEnd end = RunBatch(session, manifest, {}, [&](KernelOutcome& outcome) {
    for (const TargetOutcome& job : outcome.jobs) {
      if (!absl::IsInvalidArgument(job.status) && job.result.failed_stage.empty())
        service.Update(job.status);
      for (const Diagnostic& diagnostic : job.result.diagnostics)
        lacks_nvcc = lacks_nvcc || diagnostic.cause == Diagnostic::Cause::kNeedsNvcc;
    }
    return absl::OkStatus();
  });
  if (!service.ok())
    return absl::UnavailableError("the service failed, which says nothing of " + toolchain);
  if (lacks_nvcc) return Rejected(toolchain, " cannot be tried on this; leave it out of the list");
  return !end.gravest_failure.ok();
}

// The index of the first that fails, or the size if none does.
absl::StatusOr<size_t> FirstFailing(const std::vector<std::string>& toolchains,
                                    const Trial& trial) {
  const auto fails = [&](size_t index) {
    absl::StatusOr<bool> failed = trial(toolchains[index]);
    if (failed.ok())
      std::cout << toolchains[index] << (*failed ? ": fails" : ": passes") << "\n" << std::flush;
    return failed;
  };
  size_t bad = toolchains.size() - 1;
  CUBINET_ASSIGN_OR_RETURN(const bool last_fails, fails(bad));
  // If the last passes, a fault may have come and gone, and only trying each can show that.
  for (size_t untried = 0; untried < bad;) {
    const size_t index = last_fails ? (untried + bad) / 2 : untried;
    CUBINET_ASSIGN_OR_RETURN(const bool failed, fails(index));
    if (failed && !last_fails) return index;
    failed ? bad = index : untried = index + 1;
  }
  return last_fails ? bad : toolchains.size();
}

// Status 1 is kept for "none fails".
int FailSearch(const absl::Status& status) {
  return absl::IsInvalidArgument(status) ? FailUsage(status.message()) : Fail(status);
}

int Bisect(BisectArguments& arguments) {
  const absl::StatusOr<ClientSettings> settings = arguments.server.Settings(Priority::kBatch);
  const absl::Status usage = settings.ok() ? arguments.options.Resolve() : settings.status();
  if (!usage.ok()) return FailUsage(usage.message());
  const std::vector<std::string> toolchains = absl::StrSplit(
      absl::StrJoin(arguments.toolchains, ","), absl::ByAnyChar(", "), absl::SkipEmpty());
  if (toolchains.empty())
    return FailUsage("name the toolchains, oldest first: --toolchain cuda-13.0,cuda-13.5");
  const bool builds =
      arguments.words.size() == 1 && IsSourceOrManifest(arguments.words[0], /*compile_ptx=*/true);
  if (!builds && (!arguments.options.rules.empty() || !arguments.options.task.targets.empty())) {
    return FailUsage("--expect and -t need one source or manifest, not a command");
  }
  if (builds && FileStamp(arguments.words[0]).empty())
    return FailUsage(arguments.words[0] + " does not exist");
  Session session(*settings);
  // A name that the server lacks would otherwise look like a toolchain that fails.
  for (const std::string& toolchain : toolchains) {
    if (const auto known = session.toolchains().Find(toolchain); !known.ok())
      return FailSearch(known.status());
  }
  const absl::StatusOr<size_t> first = FirstFailing(toolchains, [&](const std::string& toolchain) {
    return builds ? TryBuild(session, arguments, toolchain)
                  : TryCommand(arguments.words, settings->server, toolchain);
  });
  if (!first.ok()) return FailSearch(first.status());
  if (*first == toolchains.size()) return Fail(Rejected("no toolchain fails"));
  std::cout << "first failing toolchain: " << toolchains[*first]
            << (*first == 0 ? ", the first of the list" : "") << "\n";
  return kExitDone;
}

}  // namespace

void AddBisectCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("bisect", "Find the first toolchain in which a rule or a command fails");
  const auto arguments = std::make_shared<BisectArguments>();
  command.Option("WHAT", "", arguments->words, "A source or a manifest; or, after --, a command");
  command.Option("--toolchain,--toolchains", "A,B,...", arguments->toolchains,
                 "Required; oldest first");
  arguments->options.AddInputOptions(command, "Required for a source");
  arguments->options.AddRuleOption(command);
  arguments->options.AddCudaOptions(command);
  arguments->options.AddCodeOptions(command);
  arguments->server.AddTo(command);
  command.Examples(R"(
  cubinet bisect gemm.cu -t sm_90a --expect 'spills == 0' --toolchain cuda-13.0,cuda-13.5
  cubinet bisect --toolchain cuda-13.0,cuda-13.5 -- ./test.sh {toolchain}

A command also gets the toolchain in CUBINET_TOOLCHAIN. Exits 0 if one fails, and 1 if none does.)");
  command.Action([arguments] { return Bisect(*arguments); });
}

}  // namespace cubinet
