#include "compiler/runners/pool.h"

#include "compiler/runners/cicc_job.h"
#include "core/base/environment.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr const char* kLlvmWorker = "cubinet-worker-llvm";
constexpr const char* kNvidiaWorker = "cubinet-worker-nvidia";

bool WasLostWith(const WorkerProcess& worker, const absl::Status& outcome) {
  return !outcome.ok() && !absl::IsCancelled(outcome) && !worker.Alive();
}

}  // namespace

WorkerPool::Slot& WorkerPool::SlotFor(const std::string& name) {
  const MutexLock lock(mutex_);
  return slots_[name];
}

absl::StatusOr<std::shared_ptr<WorkerProcess>> WorkerPool::WorkerFor(const char* program,
                                                                     const Toolchain* toolchain) {
  Slot& slot = SlotFor(toolchain == nullptr ? program : toolchain->folder());
  const MutexLock lock(slot.mutex);
  // Writing to a library changes it under a process that has it loaded, even if it is restored.
  const std::string stamps =
      toolchain == nullptr ? ""
                           : absl::StrCat(toolchain->id().digest.Hex(), toolchain->ProgramStamps());
  if (slot.worker && slot.worker->Alive() && slot.program_stamps == stamps) return slot.worker;

  CUBINET_ASSIGN_OR_RETURN(const std::string path, FindOwnProgram(program));
  std::vector<std::string> arguments = {path, std::string(SandboxModeName(sandbox_))};
  if (toolchain != nullptr) {
    CUBINET_RETURN_IF_ERROR(toolchain->Verify(Toolchain::Check::kProgramsIfTouched));
    arguments.insert(arguments.end(), {toolchain->folder(), toolchain->id().digest.Hex()});
  }
  const bool has_lost_jobs = slot.worker && slot.worker->has_lost_jobs();
  CUBINET_ASSIGN_OR_RETURN(slot.worker, WorkerProcess::Start(std::move(arguments)));
  slot.program_stamps = stamps;
  if (has_lost_jobs) {
    const MutexLock counting(mutex_);
    replacements_ = {replacements_.count + 1, std::chrono::steady_clock::now()};
  }
  return slot.worker;
}

absl::StatusOr<std::string> WorkerPool::Prepare(const Toolchain& toolchain) {
  CUBINET_ASSIGN_OR_RETURN(const auto worker, WorkerFor(kNvidiaWorker, &toolchain));
  return worker->greeting().sandbox;
}

absl::StatusOr<std::string> WorkerPool::PrepareForSteps() {
  CUBINET_ASSIGN_OR_RETURN(const auto worker, WorkerFor(kNvidiaWorker, nullptr));
  return worker->greeting().sandbox;
}

absl::StatusOr<Digest> WorkerPool::IdentifyLlvm() {
  CUBINET_ASSIGN_OR_RETURN(const auto worker, WorkerFor(kLlvmWorker, nullptr));
  return worker->greeting().libraries;
}

WorkerPool::Replacements WorkerPool::replacements() const {
  const MutexLock lock(mutex_);
  return replacements_;
}

template <typename Work>
std::invoke_result_t<Work, WorkerProcess&> WorkerPool::InWorker(const char* program,
                                                                const Toolchain* toolchain,
                                                                Work work) {
  for (bool is_repeat = false;; is_repeat = true) {
    CUBINET_ASSIGN_OR_RETURN(const auto worker, WorkerFor(program, toolchain));
    auto result = work(*worker);
    if (!WasLostWith(*worker, result.status()) || is_repeat) return result;
  }
}

absl::StatusOr<JobResult> WorkerPool::Run(const Job& job, const JobContext& context) {
  const Toolchain* toolchain = RowOf(job.stage).in_llvm_worker ? nullptr : context.toolchain.get();
  const std::string stamps = toolchain != nullptr ? toolchain->ProgramStamps() : "";
  return InWorker(toolchain != nullptr ? kNvidiaWorker : kLlvmWorker, toolchain,
                  [&](WorkerProcess& worker) { return RunOnce(worker, stamps, job, context); });
}

absl::StatusOr<StepResult> WorkerPool::RunStep(const StepJob& step, const JobContext& context) {
  CUBINET_ASSIGN_OR_RETURN(const auto worker, WorkerFor(kNvidiaWorker, nullptr));
  absl::StatusOr<StepResult> result = Supervise(*worker, step, context, limits_);
  if (WasLostWith(*worker, result.status())) return absl::AbortedError(result.status().message());
  return result;
}

absl::StatusOr<FrontEndResult> WorkerPool::RunFrontEnd(const FrontEndJob& job,
                                                       const JobContext& context) {
  return InWorker(kNvidiaWorker, nullptr,
                  [&](WorkerProcess& worker) { return front_ends_.Run(worker, job, context); });
}

absl::StatusOr<JobResult> WorkerPool::RunNvidiaJob(WorkerProcess& worker, const Job& job,
                                                   const JobContext& context) {
  if (job.stage == Stage::kPreprocess) return preprocessors_.Run(worker, job, context);
  if (job.stage == Stage::kCicc) return RunCiccJob(front_ends_, worker, job, context);
  return Supervise(worker, job, context, limits_);
}

absl::StatusOr<JobResult> WorkerPool::RunOnce(WorkerProcess& worker, const std::string& stamps,
                                              const Job& job, const JobContext& context) {
  if (RowOf(job.stage).in_llvm_worker) {
    if (worker.greeting().libraries != context.llvm) {
      return absl::UnavailableError("LLVM was replaced during this request; try again");
    }
    return Supervise(worker, job, context, limits_);
  }
  const Toolchain& toolchain = *context.toolchain;
  absl::StatusOr<JobResult> result = RunNvidiaJob(worker, job, context);
  if (toolchain.ProgramStamps() != stamps) {
    CUBINET_RETURN_IF_ERROR(toolchain.Verify(Toolchain::Check::kProgramsIfTouched));
    return absl::UnavailableError("the toolchain was written to during this request; try again");
  }
  return result;
}

}  // namespace cubinet
