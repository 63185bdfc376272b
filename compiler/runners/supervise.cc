#include "compiler/runners/supervise.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr uint64_t kMaxPrecompiledBytes = uint64_t{2} << 30;

// Gives the wait status. With `takes_done`, the word of the process stands for its end.
absl::StatusOr<int> AwaitEnd(Watch watch, const JobProcess& process, bool takes_done) {
  CUBINET_ASSIGN_OR_RETURN(std::optional<int> status,
                           watch.AwaitEndOr(process, takes_done ? process.channel.get() : -1));
  if (status) return *status;
  // A job that says "done" has succeeded, and its process need not be waited for. One that became
  // another program just closes the channel.
  if (char done = 0; read(process.channel.get(), &done, 1) == 1) return 0;
  CUBINET_ASSIGN_OR_RETURN(status, watch.AwaitEndOr(process, -1));
  return *status;
}

}  // namespace

absl::StatusOr<JobResult> Supervise(WorkerProcess& worker, const Job& job,
                                    const JobContext& context, const JobLimits& limits) {
  const absl::string_view tool = StageName(job.stage);
  const int last_refusal_status = RowOf(job.stage).last_refusal_status;
  ProcessLimits process_limits = limits.OfProcess();
  if (job.precompile || job.precompiled) process_limits.output_bytes = kMaxPrecompiledBytes;
  CUBINET_ASSIGN_OR_RETURN(const std::string order, EncodeJob(job, context, process_limits));
  std::array<Fd, kPrecompiledFile> files;
  std::vector<int> sent;
  for (size_t i = 0; i < files.size(); ++i) {
    CUBINET_ASSIGN_OR_RETURN(files[i],
                             CreateMemoryFile(i == kOrderFile ? absl::string_view(order) : ""));
    sent.push_back(files[i].get());
  }
  if (job.precompiled && job.precompiled->worker_generation == worker.generation()) {
    sent.push_back(job.precompiled->file.get());
  }

  CUBINET_ASSIGN_OR_RETURN(const JobProcess process, worker.TakeJobProcess());
  CUBINET_RETURN_IF_ERROR(SendWork(process, kJobMessage, sent, limits));
  worker.PrepareSpare();
  context.on_start();
  // A precompiled header can be sealed only once its maker has gone.
  CUBINET_ASSIGN_OR_RETURN(const int status, AwaitEnd(Watch(worker, tool, context, limits), process,
                                                      /*takes_done=*/!job.precompile));

  CUBINET_ASSIGN_OR_RETURN(const std::string log, ReadFromStart(files[kLogFile].get()));
  CUBINET_RETURN_IF_ERROR(CheckEnding(status, tool, last_refusal_status, log, limits));
  CUBINET_ASSIGN_OR_RETURN(const std::string report, ReadFromStart(files[kReportFile].get()));
  if (report.size() > limits.output_bytes) return TooMuchOutput(tool, limits);
  CUBINET_ASSIGN_OR_RETURN(JobResult result, DecodeReport(report));
  result.log += log;
  CUBINET_RETURN_IF_ERROR(CheckEnding(status, tool, last_refusal_status, result.log, limits));
  result.accepted = status == 0;
  result.ran = true;

  Fd& output = files[kOutputFile];
  if (result.accepted && job.precompile) {
    // Later jobs share it, so none of them may change it.
    if (fcntl(output.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
      return SystemError("seal a precompiled header");
    }
    const auto size = static_cast<uint64_t>(lseek(output.get(), 0, SEEK_END));
    result.precompiled = std::make_shared<PrecompiledHeader>(
        PrecompiledHeader{std::move(output), size, worker.generation()});
  } else if (result.accepted && result.output.empty() && !job.traits.only_checks) {
    CUBINET_ASSIGN_OR_RETURN(result.output, ReadFromStart(output.get()));
    if (result.output.empty()) return WroteNothing(tool);
  }
  return result;
}

}  // namespace cubinet
