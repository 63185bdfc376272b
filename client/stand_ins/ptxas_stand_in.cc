#include "client/stand_ins/ptxas_stand_in.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/launcher/tool_parts.h"
#include "client/session/tasks.h"
#include "client/sources/source_tree.h"
#include "client/stand_ins/ptxas_command.h"
#include "core/base/files.h"
#include "core/base/outputs.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr int kPtxasRefused = 255;

// Its name or digest.
absl::StatusOr<std::string> ChooseToolchain(Session& session, const std::string& replaced) {
  const absl::StatusOr<Catalog> catalog = session.toolchains().Current();
  if (!catalog.ok()) return absl::UnavailableError(catalog.status().message());
  const std::string& named = session.settings().toolchain;
  if (!named.empty() || replaced.empty()) {
    const absl::Status found = catalog->Find(named).status();
    if (!found.ok()) return absl::FailedPreconditionError(found.message());
    return named;
  }
  const Digest wanted = DigestOfTool(session.cache(), replaced);
  for (const Catalog::Toolchain& entry : catalog->toolchains) {
    if (entry.tools.contains("ptxas") && entry.tools.at("ptxas").digest == wanted)
      return entry.id.digest.Hex();
  }
  return absl::FailedPreconditionError(absl::StrCat("no toolchain of the server has ", replaced,
                                                    "; `cubinet toolchain add ", replaced,
                                                    "` makes one"));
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
  CUBINET_ASSIGN_OR_RETURN(command->task.toolchain, ChooseToolchain(session, replaced));
  CUBINET_ASSIGN_OR_RETURN(const Request request, RequestOf(command->task));
  const Result result = session.Compile(request);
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
