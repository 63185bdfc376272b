#include "compiler/runners/pool.h"

#include "core/base/environment.h"
#include "core/base/status.h"

namespace cubinet {

WorkerPool::Slot& WorkerPool::SlotFor(const Toolchain* toolchain) {
  const MutexLock lock(mutex_);
  return slots_[toolchain == nullptr ? "" : toolchain->folder()];
}

absl::StatusOr<std::shared_ptr<WorkerProcess>> WorkerPool::WorkerFor(const Toolchain* toolchain) {
  const bool llvm = toolchain == nullptr;
  Slot& slot = SlotFor(toolchain);
  const MutexLock lock(slot.mutex);
  // Writing to a library changes it under a process that has it loaded, even if it is restored.
  const std::string stamps =
      llvm ? "" : absl::StrCat(toolchain->id().digest.Hex(), toolchain->ProgramStamps());
  if (slot.worker && slot.worker->Alive() && slot.program_stamps == stamps) return slot.worker;

  CUBINET_ASSIGN_OR_RETURN(const std::string program,
                           FindOwnProgram(llvm ? "cubinet-worker-llvm" : "cubinet-worker-nvidia"));
  std::vector<std::string> arguments = {program, std::string(SandboxModeName(sandbox_))};
  if (!llvm) {
    CUBINET_RETURN_IF_ERROR(toolchain->Verify(Toolchain::Check::kProgramsIfTouched));
    arguments.insert(arguments.end(), {toolchain->folder(), toolchain->id().digest.Hex()});
  }
  const bool was_given_up = slot.worker && slot.worker->was_given_up();
  CUBINET_ASSIGN_OR_RETURN(slot.worker, WorkerProcess::Start(std::move(arguments)));
  slot.program_stamps = stamps;
  if (was_given_up) {
    const MutexLock counting(mutex_);
    replacements_ = {replacements_.count + 1, std::chrono::steady_clock::now()};
  }
  return slot.worker;
}

absl::StatusOr<std::string> WorkerPool::Prepare(const Toolchain& toolchain) {
  CUBINET_ASSIGN_OR_RETURN(const auto worker, WorkerFor(&toolchain));
  return worker->greeting().sandbox;
}

absl::StatusOr<Digest> WorkerPool::IdentifyLlvm() {
  CUBINET_ASSIGN_OR_RETURN(const auto worker, WorkerFor(nullptr));
  return worker->greeting().libraries;
}

WorkerPool::Replacements WorkerPool::replacements() const {
  const MutexLock lock(mutex_);
  return replacements_;
}

absl::StatusOr<JobResult> WorkerPool::Run(const Job& job, const JobContext& context) {
  for (bool is_repeat = false;; is_repeat = true) {
    const Toolchain* toolchain =
        RowOf(job.stage).in_llvm_worker ? nullptr : context.toolchain.get();
    const std::string stamps = toolchain != nullptr ? toolchain->ProgramStamps() : "";
    CUBINET_ASSIGN_OR_RETURN(const auto worker, WorkerFor(toolchain));
    absl::StatusOr<JobResult> result = RunOnce(*worker, stamps, job, context);
    if (result.ok() || !worker->was_given_up() || is_repeat) return result;
  }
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
  // The worker verifies each header as it reads it, but GCC reads them itself.
  const bool reads_unchecked = job.stage == Stage::kPreprocess;
  if (reads_unchecked) CUBINET_RETURN_IF_ERROR(toolchain.Verify(Toolchain::Check::kAllIfTouched));
  absl::StatusOr<JobResult> result = Supervise(worker, job, context, limits_);
  if (reads_unchecked) CUBINET_RETURN_IF_ERROR(toolchain.Verify(Toolchain::Check::kAllIfTouched));
  if (toolchain.ProgramStamps() != stamps) {
    CUBINET_RETURN_IF_ERROR(toolchain.Verify(Toolchain::Check::kProgramsIfTouched));
    return absl::UnavailableError("the toolchain was written to during this request; try again");
  }
  return result;
}

}  // namespace cubinet
