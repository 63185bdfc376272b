#include "client/cli/task_arguments.h"

#include <unistd.h>

#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/status.h"
#include "base/unix_socket.h"
#include "client/cli/report.h"
#include "proto/normalize.h"

namespace cubinet {

void ServerArguments::AddTo(CommandLine& command) {
  command.Section("Server");
  command.Option("--server", "ADDRESS", server_,
                 "HOST:PORT or unix:PATH (CUBINET_SERVER, or else a per-user server)");
  command.Option("--timeout", "SECONDS", timeout_, "How long to wait for the server (3600)");
  command.Option("--idle-timeout", "SECONDS", idle_timeout_,
                 "How long it may be silent in a look-up or download (15)");
}

absl::StatusOr<ClientSettings> ServerArguments::Settings() const {
  ClientSettings settings = ClientSettings::FromEnvironment();
  if (!server_.empty()) settings.server = server_;
  if (timeout_ != 0) settings.timeout = std::chrono::seconds(timeout_);
  if (idle_timeout_ != 0) settings.idle_timeout = std::chrono::seconds(idle_timeout_);
  if (!settings.server.empty()) {
    absl::Status address = SocketAddress::Open(settings.server).status();
    if (absl::IsInvalidArgument(address)) return address;
  }
  return settings;
}

void TaskArguments::AddOutputOptions(CommandLine& command) {
  command.Option("-t,--target", "TARGETS", targets_,
                 "Required: sm_90a, or a list such as sm_80,sm_90a or '8.0;9.0a+PTX'");
  command.Option("-o,--output", "FILE", output_, "Default: the input's name, here; - for stdout");
  command.Option(
      "--emit", "FORMAT", emit_,
      "mlir, llvm, ptx, ltoir, cubin, fatbin or sass (by the output's extension, or else "
      "a cubin for one target and a fatbin for more)");
  command.Option("-x", "FORMAT", format, "What the input is, if its extension does not say");
  command.Option("--toolchain", "NAME", task.toolchain, "A name or digest (the server's default)");
  command.Flag("--compress", task.options.compress, "Compress a fatbin");
  command.Flag("--json", json_, "Print the result and each kernel's resources as JSON");
}

void TaskArguments::AddCodeOptions(CommandLine& command) {
  Options& options = task.options;
  command.Section("Code");
  command.Option("-O", "LEVEL", options.optimization, "0 to 3 (3)");
  command.Flag("--fast-math,--use_fast_math", options.fast_math,
               "Fast intrinsics, --ftz, and inexact division and square root");
  command.Flag("--ftz", options.flush_to_zero, "Flush denormals to zero");
  command.Flag("--prec-div", options.precise_division, "=false for inexact division");
  command.Flag("--prec-sqrt", options.precise_sqrt, "=false for an inexact square root");
  command.Flag("--fmad", options.fused_multiply_add, "=false never to fuse a multiply and an add");
  command.Option("--max-registers,--maxrregcount", "N", options.max_registers, "For each thread");
  command.Option("--dynamic-shared", "BYTES", options.dynamic_shared_bytes,
                 "The dynamic shared memory that a launch gets by default");
  command.Flag("--lineinfo", options.line_info, "Line numbers for profilers");
  command.Flag("-G,--debug", options.debug, "Debug info, and no optimisation");
  command.Option("--ptxas-option,--ptxas-options", "OPTION", options.ptxas,
                 "Tuning, e.g. --ptxas-option=--register-usage-level=10");
  command.Flag("-w,--no-warnings", options.no_warnings, "Hide warnings");
  command.Flag("--Werror", options.warnings_as_errors, "Make warnings errors");
  server_.AddTo(command);
}

absl::Status TaskArguments::Resolve() {
  task.targets = absl::StrJoin(targets_, ",");
  if (!format.empty()) {
    CUBINET_ASSIGN_OR_RETURN(task.format, ParseFormat(format));
  }
  task.emit = FormatOfPath(output_);
  if (!emit_.empty()) {
    CUBINET_ASSIGN_OR_RETURN(task.emit, ParseFormat(emit_));
  }
  if (output_ == "-" && json_) return Rejected("--json and -o - would both write to stdout");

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

  if (output_.empty() || IsDirectory(output_)) {
    output_ = JoinPath(output_, absl::StrCat(task.link ? "linked" : StemOf(task.sources[0]),
                                             FormatExtension(outline.emit)));
  }
  for (const std::string& source : task.sources)
    CUBINET_RETURN_IF_ERROR(CheckOutput(output_, source));
  const bool to_device = output_ == "-" || absl::StartsWith(output_, "/dev/");
  task.reproducer = (to_device ? StemOf(task.sources[0]) : output_) + ".repro";
  return absl::OkStatus();
}

int TaskArguments::Run() {
  absl::StatusOr<ClientSettings> settings = server_.Settings();
  const absl::Status usage = settings.ok() ? Resolve() : settings.status();
  if (!usage.ok()) return FailUsage(usage.message());

  bool line_is_dirty = false;
  if (isatty(STDERR_FILENO) != 0) {
    settings->progress = [&](absl::string_view stage, absl::string_view target) {
      std::cerr << absl::StrCat(kClearLine, stage, " ", target, " ...");
      line_is_dirty = true;
    };
  }
  // Never destroyed: closing the connection takes longer than ending the process does.
  static Client& client = *new Client(*std::move(settings));
  Result result = client.Compile(task);
  if (line_is_dirty) std::cerr << kClearLine;
  return Deliver(std::move(result), output_, json_);
}

absl::Status CheckOutput(const std::string& output, const std::string& input) {
  if (IsFile(output) && FileStamp(input) == FileStamp(output)) {
    return Rejected("the output would replace the input ", input, "; name another with -o");
  }
  if (IsDirectory(output)) return Rejected("the output ", output, " is a folder");
  if (IsDirectory(ParentOf(output))) return absl::OkStatus();
  return Rejected("the output's folder ", ParentOf(output), " does not exist");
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
