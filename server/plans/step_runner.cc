#include "server/plans/step_runner.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "core/base/status.h"
#include "core/types/host.h"
#include "plan/included_files.h"
#include "plan/terms.h"
#include "server/plans/host_text.h"
#include "server/plans/late_fatbin.h"
#include "server/plans/preprocessed_text.h"

namespace cubinet {
namespace {

// What cicc takes for a source with PyTorch's headers.
constexpr uint64_t kLargestGuess = uint64_t{3} << 30;
// One CUDA release with one GCC takes about 200 MiB, and PyTorch's headers 40.
constexpr uint64_t kToolBytes = uint64_t{768} << 20;
constexpr uint64_t kHeaderBytes = uint64_t{256} << 20;
constexpr size_t kMaxMessageBytes = size_t{16} << 20;

Demand DemandOf(const ReadyStep& ready) {
  uint64_t bytes = 0;
  for (const StepOutput& input : ready.inputs) bytes += input.size();
  const ToolRow& row = ToolRowOf(ready.plan, ready.step);
  const std::string wide = absl::StrCat("step ", row.name, " ", std::bit_width(bytes));
  const std::string named = absl::StrCat(wide, " ", ready.plan.name());
  Demand demand{std::string(row.stage), {absl::StrCat(named, " ", bytes), named, wide}};
  demand.first_guess = std::clamp(bytes * row.memory_factor, demand.first_guess, kLargestGuess);
  return demand;
}

absl::Status CheckProcessor(const std::string& tool, int program) {
  Elf64_Ehdr header{};
  const bool is_read = pread(program, &header, sizeof header, 0) == sizeof header;
  if (!is_read || header.e_machine != (kRunsOnArm ? EM_X86_64 : EM_AARCH64))
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the server runs on ", kThisHost, ", and this ", tool, " only on ", kOtherHost));
}

// The frame's digest lets the plan see that both steps agree on it. It has none after a text of an
// unknown form, and the plan then runs as nvcc has it.
void TakeFatbinPart(v1::Plan::FatbinPart part, std::string& content, StepOutput& output) {
  std::optional<EmbeddedFatbin> parts = EmbeddedFatbin::Read(content);
  if (!parts) return;
  output.set_code_digest(std::string(Digest::Of(parts->frame).bytes()));
  content = std::move(part == v1::Plan::FATBIN_PART_FRAME ? parts->frame : parts->data);
}

std::optional<Digest> DigestForHost(const std::string& path, const std::string& content) {
  if (path.ends_with(".cudafe1.cpp")) return DigestOfHostCode(content);
  return IsStubs(path) ? DigestOfStubs(content) : std::nullopt;
}

void AddOutput(const ReadyStep& ready, const std::string& path, std::string content,
               const StepRunner::KeepOutput& keep, DoneStep& done) {
  StepOutput& output = *done.record.mutable_outputs()->rbegin();
  if (ready.step.fatbin_part() != v1::Plan::FATBIN_PART_ALL)
    TakeFatbinPart(ready.step.fatbin_part(), content, output);
  const Digest digest = Digest::Of(content);
  keep(digest, content);
  output.set_digest(std::string(digest.bytes()));
  output.set_size(content.size());
  if (const std::optional<Digest> for_host = DigestForHost(path, content))
    output.set_code_digest(std::string(for_host->bytes()));
  if (!ready.step.preprocesses()) return;
  const PreprocessedText text = PreprocessedText::Read(content);
  if (text.code_digest) output.set_code_digest(std::string(text.code_digest->bytes()));
  done.record.set_reached_placeholders(done.record.reached_placeholders() |
                                       text.reached_placeholders);
  for (v1::IncludedFile& file : IncludedFiles(content))
    *done.trace.add_included() = std::move(file);
}

}  // namespace

StepRunner::StepRunner(Engine& engine, Cache& cache)
    : engine_(engine), cache_(cache), tools_(cache, kToolBytes), headers_(cache, kHeaderBytes) {}

Scheduler::Work StepRunner::WorkOf(const ReadyStep& ready, DoneStep& done) {
  // Nothing is loaded before the step's turn, or a long queue would hold all of its inputs.
  return [this, &ready, &done](const JobContext& watched) {
    const auto keep = [this](const Digest& digest, const std::string& content) {
      cache_.PutContent(digest, content);
    };
    CUBINET_ASSIGN_OR_RETURN(done, RunNow(ready, watched, keep));
    return absl::OkStatus();
  };
}

absl::StatusOr<DoneStep> StepRunner::Run(const ReadyStep& ready, const JobContext& context) {
  DoneStep done;
  const Demand demand = DemandOf(ready);
  Scheduler::Offer offer;
  if (offer_) offer = [&] { return offer_(ready, demand, context, done); };
  CUBINET_RETURN_IF_ERROR(
      engine_.scheduler.RunInTurn(demand, context, WorkOf(ready, done), std::move(offer)));
  return done;
}

absl::StatusOr<DoneStep> StepRunner::RunIfFree(const ReadyStep& ready, const JobContext& context) {
  DoneStep done;
  const std::optional<absl::Status> status =
      engine_.scheduler.RunIfFree(DemandOf(ready), context, WorkOf(ready, done));
  CUBINET_RETURN_IF_ERROR(status.value_or(absl::UnavailableError("it would have to wait")));
  return done;
}

absl::StatusOr<StepResult> StepRunner::RunTool(const ReadyStep& ready, StepJob step,
                                               StepFiles& files, const JobContext& context) {
  const bool is_front_end = ToolRowOf(ready.plan, ready.step).is_front_end;
  std::string text_path;
  std::optional<std::string> text;
  for (int i = 0; i < ready.step.inputs_size(); ++i) {
    const std::string& path = ready.step.inputs(i).path();
    if (ready.inputs[i].digest().empty()) continue;
    const Digest digest = DigestFromBytes(ready.inputs[i].digest());
    if (is_front_end && !text && path.ends_with(".ii")) {
      text_path = path;
      CUBINET_ASSIGN_OR_RETURN(text, LoadInput(cache_, digest));
    } else {
      CUBINET_RETURN_IF_ERROR(files.AddInput(path, digest));
    }
  }
  if (!text) return engine_.pool.RunStep(step, context);

  const FrontEndJob job{std::move(step), ToolDescription(ToolOf(ready.plan, ready.step)), text_path,
                        *text};
  CUBINET_ASSIGN_OR_RETURN(FrontEndResult result, engine_.pool.RunFrontEnd(job, context));
  for (auto& [path, content] : result.written) files.AddWritten(path, std::move(content));
  return std::move(result.outcome);
}

absl::StatusOr<DoneStep> StepRunner::RunNow(const ReadyStep& ready, const JobContext& context,
                                            const KeepOutput& keep) {
  absl::StatusOr<DoneStep> done = RunOnce(ready, context, keep);
  // Its worker was lost.
  if (absl::IsAborted(done.status())) done = RunOnce(ready, context, keep);
  if (absl::IsAborted(done.status())) return absl::InternalError(done.status().message());
  return done;
}

absl::StatusOr<DoneStep> StepRunner::RunOnce(const ReadyStep& ready, const JobContext& context,
                                             const KeepOutput& keep) {
  const v1::Plan::Tool& tool = ToolOf(ready.plan, ready.step);
  StepFiles files(ready, cache_, headers_);
  StepJob step{.name = tool.name(),
               .arguments = {ready.step.arguments().begin(), ready.step.arguments().end()},
               .answer = std::bind_front(&StepFiles::Answer, &files)};
  std::vector<std::shared_ptr<const Fd>> held;
  for (const std::string& digest : tool.files()) {
    CUBINET_ASSIGN_OR_RETURN(held.emplace_back(), tools_.Open(DigestFromBytes(digest)));
    step.files.push_back(held.back()->get());
  }
  CUBINET_RETURN_IF_ERROR(CheckProcessor(tool.name(), step.files[0]));

  const auto start = std::chrono::steady_clock::now();
  CUBINET_ASSIGN_OR_RETURN(StepResult result, RunTool(ready, std::move(step), files, context));
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (result.out.size() + result.err.size() > kMaxMessageBytes)
    return absl::InternalError(tool.name() + " has printed more than 16 MiB");

  DoneStep done{.trace = files.Trace(/*with_locale=*/!result.out.empty() || !result.err.empty())};
  for (const v1::Plan::Temporary& output : ready.step.outputs()) {
    CUBINET_ASSIGN_OR_RETURN(auto content, files.TakeOutput(output.path()));
    done.record.add_outputs();
    if (content && result.status == 0)
      AddOutput(ready, output.path(), *std::move(content), keep, done);
  }
  done.record.set_exact_key(std::string(ready.Key(/*exact_lines=*/true).bytes()));
  v1::RunPlanResponse::Step& outcome = *done.record.mutable_outcome();
  outcome.set_status(result.status);
  outcome.set_out(std::move(result.out));
  outcome.set_err(std::move(result.err));
  outcome.set_seconds(time.count());
  outcome.set_inexact(files.Inexactness());
  return done;
}

}  // namespace cubinet
