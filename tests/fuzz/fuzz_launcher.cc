#include "tests/fuzz/fuzz_launcher.h"

#include <algorithm>
#include <cstdlib>

#include "client/call_log/summary.h"
#include "client/launcher/dry_run.h"
#include "client/launcher/file_macro.h"
#include "client/launcher/module_id.h"
#include "client/launcher/nvcc_depfile.h"
#include "client/launcher/temporary_names.h"
#include "client/stand_ins/ptxas_command.h"
#include "core/base/fd.h"
#include "core/base/fields.h"
#include "core/base/replace_file.h"
#include "plan/included_files.h"
#include "plan/terms.h"
#include "server/fleet/work_messages.h"
#include "server/plans/check_plan.h"
#include "server/plans/late_fatbin.h"

namespace cubinet {
namespace {

void ReadCommandLine(const std::string& text) {
  const CommandWords words = SplitOptions(text, "\"'");
  NvccDepfile(NvccLine::Read(words, {{"NVCC_APPEND_FLAGS", text}}), "k.cu", IncludedFiles(text));
  PtxasCommand::Parse(words).IgnoreError();
  for (const std::string& word : words)
    WithTemporaryRenamed(word, "/scratch", "/tmp/", NameForm::kShort);
}

bool ReadDryRun(const std::string& text) {
  // As in a shell, these would have the C library search this machine's files and users.
  if (text.find_first_of("*?[~") != std::string::npos) return true;
  const absl::StatusOr<DryRun> run = DryRun::Parse(text, {{"TMPDIR", "/scratch"}});
  const auto is_empty = [](const NvccCommand& command) { return command.words.empty(); };
  return !run.ok() || (std::ranges::none_of(run->commands, is_empty) &&
                       run->commands_before_depfile <= run->commands.size());
}

void ScanSource(std::string text) {
  // So that it can include nothing but itself.
  std::erase(text, '/');
  static const TemporaryFolder folder;
  ReplaceOwnFile(folder.path() + "/k.cu", text).IgnoreError();
  LocalFiles files(folder.path());
  IncludeScan scan(files, {folder.path()});
  scan.AddMacro(text.substr(0, text.find('\n')));
  scan.AddFile("k.cu");
  scan.Run();
  SurelyNamesItself(text, scan.macros());
}

bool ReadCallLog(const std::string& text) {
  const absl::StatusOr<Fd> file = CreateMemoryFile(text);
  std::vector<LoggedCall> calls;
  const absl::StatusOr<uint64_t> others =
      ReadLog(PathOfFd(file->get()), [&](LoggedCall call) { calls.push_back(std::move(call)); });
  if (!others.ok()) return absl::IsInvalidArgument(others.status());
  return CallSummary::Of(calls).compiles() <= calls.size() && !TimelineOf(calls).empty();
}

bool ReadPlan(const std::string& bytes) {
  v1::Plan plan;
  if (!plan.ParseFromString(bytes) || !CheckPlan(plan).ok()) return true;
  PlanTree tree(plan);
  for (const FileNode& node : plan.nodes()) tree.Follow(node.path());
  const std::optional<v1::Plan> late = WithLateFatbins(plan);
  return !late || late->steps_size() > plan.steps_size();
}

bool ReadMessages(const std::string& bytes) {
  if (fleet::v1::Job message; message.ParseFromString(bytes)) {
    ContentFor(message);
    if (const absl::StatusOr<Job> job = FromMessage(message); job.ok()) Demand::Of(*job);
  }
  const std::optional<Fields> fields = SplitFields(bytes);
  return !fields || JoinFields(*fields) == bytes;
}

}  // namespace

bool LauncherReadersAnswerSanely(const std::string& bytes) {
  // It would print a line for each string that is no UTF-8.
  const google::protobuf::LogSilencer quiet;
  ReadCommandLine(bytes);
  ScanSource(bytes);
  ExportsModuleId(bytes);
  PlaceholdersIn(bytes);
  return ReadDryRun(bytes) && ReadCallLog(bytes) && ReadPlan(bytes) && ReadMessages(bytes);
}

}  // namespace cubinet

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (!cubinet::LauncherReadersAnswerSanely({data, size})) std::abort();
  return 0;
}
