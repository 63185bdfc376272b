#include "client/launcher/launcher.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "client/launcher/base_folder.h"
#include "client/launcher/nvcc_depfile.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "plan/included_files.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

using Outcome = v1::RunPlanResponse::Step;

std::string TargetOf(const v1::Plan::Step& step) {
  for (absl::string_view word : step.arguments()) {
    if (absl::StartsWith(word, "compute_") || absl::ConsumePrefix(&word, "-arch="))
      return std::string(word);
    if (absl::ConsumePrefix(&word, "__CUDA_ARCH__=") && step.preprocesses())
      return absl::StrCat("compute_", absl::StripSuffix(word, "0"));
  }
  return "";
}

// Runs commands until one fails.
absl::Status RunHere(const std::vector<CommandWords>& commands, const Variables& variables,
                     Delivery& delivery) {
  for (const CommandWords& command : commands) {
    if (delivery.status != 0) break;
    CUBINET_ASSIGN_OR_RETURN(const Printed printed, RunProgram(command, variables));
    delivery.status = printed.status;
    delivery.out += printed.out;
    delivery.err += printed.err;
  }
  return absl::OkStatus();
}

int StatusOfNvcc(const DryRun& run, int status_of_step) {
  return status_of_step != 0 && run.has_threads ? 255 : status_of_step;
}

// An assembler that fails has removed the old object. Other steps leave it.
void RemoveObjectOf(const Recipe& recipe, const v1::Plan::Step& failed) {
  for (const Recipe::Output& output : recipe.outputs) {
    const bool is_its =
        std::ranges::count(failed.outputs(), output.number, &v1::Plan::Temporary::number) != 0;
    if (is_its && output.is_object && IsFile(output.path)) unlink(output.path.c_str());
  }
}

// The tools differ in what they do then, so the real ones must decide.
absl::Status CheckNoInputIsReplaced(const Delivery& delivery, LocalFiles& files) {
  for (const Delivery::Output& output : delivery.outputs) {
    const FileNode* node = files.Follow(output.path);
    if (node != nullptr && !node->digest().empty())
      return Rejected("an output is an input: ", output.path);
  }
  return absl::OkStatus();
}

}  // namespace

Launcher::Launcher(Session& session, std::string nvcc, CommandWords words, Mode mode,
                   LoggedCall& call)
    : session_(session),
      nvcc_(std::move(nvcc)),
      words_(std::move(words)),
      mode_(mode),
      call_(call),
      line_(NvccLine::Read(words_, variables_)),
      base_(BaseDirectoryFromEnvironment()) {}

absl::Status Launcher::Run() {
  if (line_.is_probe || words_.empty()) return Pass("a probe");
  if (call_.folder.empty()) return CannotServe("the working directory is gone");
  // A record needs the PTX, which only the server has.
  if (!session_.recorder().is_on())
    command_key_ = CommandKey(nvcc_, line_, call_.folder, variables_);
  if (const auto plan_key =
          command_key_ ? RecallPlanKey(session_.cache(), *command_key_) : std::nullopt) {
    if (const auto result = RecallResult(session_.cache(), *plan_key, variables_))
      return DeliverRemembered(*result);
  }

  if (absl::StartsWith(line_.local_option, "--options-file"))
    return CannotServe("an options file is no regular file", line_.local_option);
  TemporaryFolder scratch;
  CUBINET_ASSIGN_OR_RETURN(DryRun run, DryRun::Of(nvcc_, words_, scratch.path()));
  if (!run.no_compile.empty()) return Pass(run.no_compile);
  if (!line_.local_option.empty())
    return CannotServe("nvcc is to report on its own run", line_.local_option);
  const auto has_line_break = [](const std::string& word) { return absl::StrContains(word, '\n'); };
  if (std::ranges::any_of(line_.all_words, has_line_break))
    return CannotServe("an argument has a line break");
  if (!run.depfile.empty() && !line_.asks_for_depfile)
    return CannotServe("a wrapper around nvcc asks for the depfile");
  spellings_ = MakePathsRelative(base_, call_.folder, run);

  const absl::Status served = RunServed(run, scratch);
  // What the server cannot do may be only the host compiler's part.
  return absl::IsUnimplemented(served) ? RunWithLocalHost(run, scratch, served) : served;
}

absl::Status Launcher::Pass(const std::string& what) {
  call_.outcome = CallOutcome::kPassed;
  call_.reasons = {what};
  return absl::OkStatus();
}

absl::Status Launcher::DeliverRemembered(const RememberedResult& result) {
  call_.outcome = CallOutcome::kHit;
  call_.from_client = true;
  call_.source = result.source;
  call_.cached_seconds = result.seconds;
  return mode_ == Mode::kLook ? absl::OkStatus() : result.delivery.Deliver();
}

absl::StatusOr<Served> Launcher::Ask(const Recipe& recipe, Exchange& exchange) {
  std::vector<const v1::Plan::Step*> assemblies;
  for (const v1::Plan::Step& step : recipe.plan.steps()) {
    if (!session_.recorder().is_on() || ToolOf(recipe.plan, step).name() != "ptxas" ||
        step.inputs().empty())
      continue;
    exchange.AlsoWant(step.inputs(0).number());
    assemblies.push_back(&step);
  }
  CUBINET_ASSIGN_OR_RETURN(Served served, exchange.Run(mode_ == Mode::kLook));
  for (const v1::Plan::Step* step : assemblies) {
    const auto ptx = served.contents.find(step->inputs(0).number());
    if (ptx != served.contents.end())
      assembled_.push_back({ptx->second, {step->arguments().begin(), step->arguments().end()}});
  }
  return served;
}

// A build tool may resolve a relative path against another spelling of the working directory, and
// so watch the wrong file.
std::string Launcher::Depfile(std::vector<v1::IncludedFile> included) const {
  for (v1::IncludedFile& file : included) file.set_path(spellings_.Original(file.path()));
  return NvccDepfile(line_, spellings_.Original(call_.source), included);
}

void Launcher::Collect(const Recipe& recipe, Served& served, Delivery& delivery) {
  call_.steps.clear();
  call_.cached_seconds = 0;
  for (int i = 0; i < recipe.plan.steps_size(); ++i) {
    const Outcome& outcome = served.response.steps(i);
    if (outcome.state() == Outcome::STATE_NOT_REACHED) break;
    const v1::Plan::Step& step = recipe.plan.steps(i);
    const bool cached = !served.starts.contains(i);
    call_.steps.push_back({ToolOf(recipe.plan, step).name(), TargetOf(step), cached,
                           cached ? 0 : served.starts[i] - call_.start, outcome.seconds()});
    if (cached) call_.cached_seconds += outcome.seconds();
    delivery.status = outcome.status();
    delivery.out += outcome.out();
    delivery.err += outcome.err();
  }
  for (const Recipe::Output& output : recipe.outputs) {
    if (served.contents.contains(output.number))
      delivery.outputs.push_back(
          {output.path, std::move(served.contents[output.number]), output.is_object});
  }
  const bool is_hit = served.starts.empty() && served.miss_reasons.empty();
  call_.outcome = is_hit ? CallOutcome::kHit : CallOutcome::kMiss;
  call_.reasons = served.miss_reasons;
  if (delivery.status != 0) call_.reasons = {"the source has an error"};
}

absl::Status Launcher::RunServed(const DryRun& run, TemporaryFolder& scratch) {
  const ClientCache& cache = session_.cache();
  CUBINET_ASSIGN_OR_RETURN(const Recipe recipe,
                           Recipe::Of(run, Recipe::Host::kServed, scratch.path(), cache));
  // An interrupt in the long wait for the server then leaves nothing behind.
  scratch.Remove();
  if (!recipe.sources.empty()) call_.source = recipe.sources[0];
  const Digest plan_key = PlanKey(line_, run, recipe, call_.folder, base_);
  if (command_key_) RememberPlanKey(cache, *command_key_, nvcc_, recipe, plan_key);
  if (!session_.recorder().is_on()) {
    if (const auto result = RecallResult(cache, plan_key, recipe.variables))
      return DeliverRemembered(*result);
  }

  CUBINET_RETURN_IF_ERROR(session_.server().CheckMayAsk());
  LocalFiles files(call_.folder);
  Exchange exchange(recipe, files, session_, base_);
  CUBINET_ASSIGN_OR_RETURN(Served served, Ask(recipe, exchange));
  RememberedResult result{{.err = run.messages}, call_.source};
  Collect(recipe, served, result.delivery);
  if (mode_ == Mode::kLook) return absl::OkStatus();
  const int passed = static_cast<int>(call_.steps.size()) - (result.delivery.status == 0 ? 0 : 1);
  if (!run.depfile.empty() && passed >= recipe.steps_before_depfile) {
    const auto& included = served.response.included();
    result.delivery.outputs.insert(result.delivery.outputs.begin(),
                                   {run.depfile, Depfile({included.begin(), included.end()})});
  }
  CUBINET_RETURN_IF_ERROR(CheckNoInputIsReplaced(result.delivery, files));
  CUBINET_RETURN_IF_ERROR(result.delivery.Deliver());
  call_.status = StatusOfNvcc(run, result.delivery.status);
  if (call_.status != 0) RemoveObjectOf(recipe, recipe.plan.steps(passed));
  if (call_.status != 0 || served.used_clock) return absl::OkStatus();
  for (const LoggedStep& step : call_.steps) result.seconds += step.seconds;
  RememberResult(cache, plan_key, result, served.response, recipe.variables, files);
  return absl::OkStatus();
}

absl::Status Launcher::RunWithLocalHost(const DryRun& run, TemporaryFolder& scratch,
                                        const absl::Status& reason) {
  if (mode_ == Mode::kStrict || !scratch.MakeAnew()) return reason;
  const absl::StatusOr<Recipe> recipe =
      Recipe::Of(run, Recipe::Host::kLocal, scratch.path(), session_.cache());
  if (!recipe.ok() || recipe->before.empty()) return reason;
  call_.source = recipe->sources[0];
  CUBINET_RETURN_IF_ERROR(session_.server().CheckMayAsk());

  Delivery delivery{.err = run.messages};
  LocalFiles files(call_.folder);
  Exchange exchange(*recipe, files, session_, base_);
  if (mode_ == Mode::kRun)
    CUBINET_RETURN_IF_ERROR(RunHere(recipe->before, run.variables, delivery));
  if (mode_ == Mode::kRun && delivery.status == 0) {
    std::vector<v1::IncludedFile> included;
    for (const auto& [number, path] : recipe->given_paths) {
      CUBINET_ASSIGN_OR_RETURN(std::string text, ReadFile(path));
      std::ranges::move(IncludedFiles(text), std::back_inserter(included));
      exchange.Give(number, std::move(text));
    }
    if (!run.depfile.empty())
      delivery.outputs.push_back({run.depfile, Depfile(std::move(included))});
    CUBINET_ASSIGN_OR_RETURN(Served served, Ask(*recipe, exchange));
    Collect(*recipe, served, delivery);
    CUBINET_RETURN_IF_ERROR(CheckNoInputIsReplaced(delivery, files));
    for (const Delivery::Output& output : std::exchange(delivery.outputs, {}))
      CUBINET_RETURN_IF_ERROR(WriteOutput(output));
    CUBINET_RETURN_IF_ERROR(RunHere(recipe->after, run.variables, delivery));
  }
  call_.outcome = CallOutcome::kHostLocal;
  call_.reasons = {std::string(reason.message())};
  call_.status = StatusOfNvcc(run, delivery.status);
  return mode_ == Mode::kLook ? absl::OkStatus() : delivery.Deliver();
}

}  // namespace cubinet
