#include "client/cli/task_arguments.h"

#include <unistd.h>

#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/build/disassembler.h"
#include "client/build/progress.h"
#include "client/bundle/writer.h"
#include "client/cli/report.h"
#include "client/rpc/server_address.h"
#include "client/session/tasks.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/outputs.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "core/types/format_table.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

// Like a bundle of `build`, it says for which host its code was compiled.
absl::StatusOr<std::string> BundleOf(const Task& task, const Result& result) {
  const Format format =
      task.format != Format::kUnspecified ? task.format : FormatOfPath(task.sources[0]);
  const std::string& asked = task.options.host;
  CUBINET_ASSIGN_OR_RETURN(const std::string host, ParseHost(asked.empty() ? kThisHost : asked));
  CUBINET_ASSIGN_OR_RETURN(std::vector<Entry> entries, EntriesOf({result}));
  BundleWriter writer;
  for (Entry& entry : entries) {
    if (RowOf(format).is_for_one_host) entry.host = host;
    CUBINET_RETURN_IF_ERROR(writer.Add(std::move(entry)));
  }
  return std::move(writer).Finish();
}

}  // namespace

void ServerArguments::AddTo(CommandLine& command) {
  command.Section("Server");
  command.Option("--server", "ADDRESS", server_,
                 "[https://]HOST:PORT or unix:PATH (CUBINET_SERVER, or else a per-user server)");
  command.Option("--timeout", "SECONDS", timeout_, "How long to wait for the server (3600)");
  command.Option("--idle-timeout", "SECONDS", idle_timeout_,
                 "How long it may be silent in a look-up or download (15)");
}

absl::StatusOr<ClientSettings> ServerArguments::Settings(Priority priority) const {
  ClientSettings settings = ClientSettings::FromEnvironment();
  settings.priority = priority;
  if (!server_.empty()) settings.server = server_;
  if (timeout_ != 0) settings.timeout = std::chrono::seconds(timeout_);
  if (idle_timeout_ != 0) settings.idle_timeout = std::chrono::seconds(idle_timeout_);
  CUBINET_RETURN_IF_ERROR(CacheSizeFromEnvironment(0).status());
  if (!settings.server.empty()) {
    absl::Status address = ServerAddress::Of(settings).status();
    if (absl::IsInvalidArgument(address)) return address;
  }
  return settings;
}

void TaskArguments::AddOutputOptions(CommandLine& command) {
  AddInputOptions(command, "Required: sm_90a, or a list such as sm_80,sm_90a or '8.0;9.0a+PTX'");
  command.Option("-o,--output", "FILE", output_, "Default: the input's name, here; - for stdout");
  command.Option(
      "--emit", "FORMAT", emit_,
      ListOfNames(OutputFormats()) +
          " (by the output's extension, or else a cubin for one target and a fatbin for more)");
  command.Option("--toolchain", "NAME", task.toolchain,
                 "A name or digest (CUBINET_TOOLCHAIN, or else the server's default)");
  AddRuleOption(command);
  command.NonEmptyOption("--bundle", "FILE", bundle_,
                         "Also write a bundle, which keeps all that is known of the kernels");
  AddGroup(command, OptionGroup::kOutput);
  command.Flag("--json", json, "Print the result and each kernel's resources as JSON");
}

void TaskArguments::AddCompileOptions(CommandLine& command) {
  AddOutputOptions(command);
  AddCudaOptions(command);
  AddCodeOptions(command);
  server.AddTo(command);
}

void TaskArguments::AddLinkOptions(CommandLine& command) {
  AddOutputOptions(command);
  AddCodeOptions(command);
  server.AddTo(command);
}

absl::Status TaskArguments::ResolveWithOutput() {
  CUBINET_RETURN_IF_ERROR(Resolve());
  task.emit = FormatOfPath(output_);
  if (!emit_.empty()) {
    CUBINET_ASSIGN_OR_RETURN(task.emit, ParseFormat(emit_));
  }
  if (output_ == "-" && json) return Rejected("--json and -o - would both write to stdout");

  // All that is wrong whatever the files hold.
  Request outline{
      .names = task.names, .emit = task.emit, .options = task.options, .link = task.link};
  CUBINET_ASSIGN_OR_RETURN(outline.targets, TargetList::Parse(task.targets));
  outline.include_dirs.assign(task.include_dirs.empty() ? 0 : 1, ".");
  for (std::string& source : task.sources) {
    if (source == "-") source = "/dev/stdin";
    std::string name = BaseName(NormalizePath(source));
    if (std::ranges::count(outline.sources, name, &File::path) != 0)
      name = absl::StrCat(outline.sources.size(), "/", name);
    outline.sources.push_back({.path = name, .format = task.format});
  }
  CUBINET_ASSIGN_OR_RETURN(outline, Normalize(std::move(outline)));
  if (!rules.empty() &&
      !std::set{Format::kCubin, Format::kFatbin, Format::kPtx}.contains(outline.emit)) {
    return Rejected("--expect judges a cubin, a fatbin or PTX, not ", FormatName(outline.emit));
  }
  CUBINET_RETURN_IF_ERROR(
      CheckRulesApply(rules, outline.emit != Format::kPtx && !outline.targets.cubins.empty()));

  if (output_.empty() || IsDirectory(output_)) {
    output_ = JoinPath(output_, absl::StrCat(task.link ? "linked" : StemOf(task.sources[0]),
                                             FormatExtension(outline.emit)));
  }
  CUBINET_RETURN_IF_ERROR(
      CheckOutputs({CodeOutput(output_), bundle_}, {task.sources.begin(), task.sources.end()}));
  const bool to_device = output_ == "-" || absl::StartsWith(output_, "/dev/");
  task.reproducer = (to_device ? StemOf(task.sources[0]) : output_) + ".repro";
  return absl::OkStatus();
}

int TaskArguments::Run() {
  absl::StatusOr<ClientSettings> settings = server.Settings();
  const absl::Status usage = settings.ok() ? ResolveWithOutput() : settings.status();
  if (!usage.ok()) return FailUsage(usage.message());

  bool line_is_dirty = false;
  if (isatty(STDERR_FILENO) != 0) {
    settings->progress = [&](absl::string_view stage, absl::string_view target) {
      std::cerr << absl::StrCat(kClearLine, stage, " ", target, " ...");
      line_is_dirty = true;
    };
  }
  // Never destroyed: closing the connection takes longer than ending the process does.
  static Session& session = *new Session(*std::move(settings));
  std::set<std::string> inputs;
  // Only an output that exists can be one of the inputs.
  const bool may_clash = IsFile(output_) || IsFile(bundle_);
  Result result = CompileTask(session, task, {.files_read = may_clash ? &inputs : nullptr});
  if (const absl::Status clash = CheckOutputs({CodeOutput(output_), bundle_}, inputs); !clash.ok())
    return FailUsage(clash.message());
  if (result.artifact.ok() && !rules.empty()) {
    const absl::StatusOr<std::vector<Entry>> entries = EntriesOf({result});
    const absl::Status kept =
        entries.ok() ? Disassembler(session).CheckRules(rules, *entries) : entries.status();
    if (!kept.ok()) result.artifact = kept;
  }
  if (result.artifact.ok() && !bundle_.empty()) {
    const absl::StatusOr<std::string> bytes = BundleOf(task, result);
    const absl::Status written = bytes.ok() ? ReplaceFile(bundle_, *bytes) : bytes.status();
    if (!written.ok()) result.artifact = written;
  }
  if (line_is_dirty) std::cerr << kClearLine;
  return Deliver(std::move(result), output_, json);
}

int Deliver(Result result, const std::string& output, bool json) {
  if (result.artifact.ok() && !output.empty()) {
    const std::string& content = result.artifact->content;
    const absl::Status written =
        output == "-" ? WriteAll(STDOUT_FILENO, content) : ReplaceFile(output, content);
    if (!written.ok()) result.artifact = written;
  }
  return ReportResult(result, output, json);
}

}  // namespace cubinet
