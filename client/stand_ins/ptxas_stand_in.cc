#include "client/stand_ins/ptxas_stand_in.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/launcher/programs.h"
#include "client/session/tasks.h"
#include "client/sources/source_tree.h"
#include "client/stand_ins/ptxas_command.h"
#include "client/stand_ins/replaced_tool.h"
#include "core/base/files.h"
#include "core/base/outputs.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/request/ptxas_options.h"

namespace cubinet {
namespace {

constexpr int kPtxasRefused = 255;

Result Assemble(Session& session, const std::string& replaced, Request request) {
  const std::string& named = session.settings().toolchain;
  if (named.empty() && !replaced.empty())
    return CompileWith(session, ReplacedTool::At(session, replaced), std::move(request));
  const absl::StatusOr<Catalog> catalog = session.toolchains().Current();
  if (!catalog.ok()) return {.artifact = absl::UnavailableError(catalog.status().message())};
  const absl::Status found = catalog->Find(named).status();
  if (!found.ok()) return {.artifact = absl::FailedPreconditionError(found.message())};
  return session.Compile(request);
}

absl::StatusOr<Request> RequestOf(const Task& task) {
  if (!IsFile(task.sources[0])) return Rejected("the input is no file");
  absl::StatusOr<std::string> text = ReadFile(task.sources[0]);
  if (!text.ok()) return Rejected(text.status().message());
  if (!absl::StrContains(*text, ".version")) return Rejected("the input is no PTX");
  // Frameworks give their files random names, which must stay out of the key.
  return WithSettingsOf(task, {.sources = {File::FromContent("input.ptx", *std::move(text))}});
}

bool IsBanner(const std::vector<std::string>& words) {
  return words.size() == 1 && (words[0] == "--version" || words[0] == "-V");
}

// False if the local program must say it.
bool PrintBanner(Session& session, const std::string& replaced) {
  const std::string& named = session.settings().toolchain;
  if (named.empty() && !replaced.empty()) return false;
  const Catalog catalog = session.toolchains().Current().value_or(Catalog());
  const std::string name = catalog.Find(named).value_or(ToolchainId()).name;
  for (const Catalog::Toolchain& entry : catalog.toolchains) {
    if (entry.id.name != name || !entry.tools.contains("ptxas")) continue;
    std::cout << entry.tools.at("ptxas").banner;
    return true;
  }
  return false;
}

}  // namespace

absl::Status ServePtxas(Session& session, const std::string& replaced,
                        const std::vector<std::string>& words, LoggedCall& call) {
  if (IsBanner(words)) {
    call.outcome = PrintBanner(session, replaced) ? CallOutcome::kHit : CallOutcome::kPassed;
    call.reasons = {"a probe"};
    return absl::OkStatus();
  }
  absl::StatusOr<PtxasCommand> command = PtxasCommand::Parse(words);
  if (!command.ok())
    return CannotServe("ptxas has an unknown option or mode", command.status().message());
  call.source = command->task.sources[0];
  CUBINET_ASSIGN_OR_RETURN(Request request, RequestOf(command->task));
  const Result result = Assemble(session, replaced, std::move(request));
  for (const std::string& option : command->task.options.ptxas) {
    if (absl::IsInvalidArgument(result.artifact.status()) && !IsKnownPtxasOption(option))
      return CannotServe("ptxas has failed with an unknown option", option);
  }
  // A crash is best seen first hand.
  if (!result.artifact.ok() && std::ranges::none_of(result.tool_logs, &ToolLog::refused))
    return result.artifact.status();
  if (result.artifact.ok()) {
    absl::Status written = CheckOutputs({AnyOutput(command->output)}, {call.source});
    if (written.ok()) written = ReplaceFile(command->output, result.artifact->content);
    if (!written.ok()) return Rejected(written.message());
  }
  for (const ToolLog& log : result.tool_logs)
    std::cerr << absl::StrReplaceAll(log.text, {{"ptxas input.ptx", "ptxas " + call.source}});
  call.outcome = result.hit ? CallOutcome::kHit : CallOutcome::kMiss;
  if (!result.hit) call.reasons = {"the server has not seen this PTX"};
  call.status = result.artifact.ok() ? 0 : kPtxasRefused;
  return absl::OkStatus();
}

}  // namespace cubinet
