#include "compiler/runners/cicc_job.h"

#include "compiler/job/virtual_paths.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

absl::StatusOr<StepReply> AnswerAsEmptyMachine(StepCall call, const std::string& name) {
  if (call == StepCall::kWorkingDirectory) return StepReply{.text = kWorkingDirectory};
  // That is how step_shim.cc asks for the process id.
  if (call == StepCall::kVariable && name == "CUBINET_SEED") return StepReply{.text = "1"};
  return FailedReply(ENOENT);
}

}  // namespace

absl::StatusOr<JobResult> RunCiccJob(FrontEnds& front_ends, WorkerProcess& worker, const Job& job,
                                     const JobContext& context) {
  const std::string name(StageName(job.stage));
  const std::string code_path = JoinPath(kOutputDirectory, "code");
  const std::string stubs_path = JoinPath(kOutputDirectory, kStubsOutput);
  CUBINET_ASSIGN_OR_RETURN(const auto text, ContentOf(job.inputs[0], context));
  FrontEndJob run{
      .step = {.name = name, .arguments = job.arguments, .answer = AnswerAsEmptyMachine},
      .text_path = job.inputs[0].path,
      .text = *text};
  std::vector<std::string>& arguments = run.step.arguments;
  // Without a name, cicc would call each of these files after its input.
  arguments.insert(arguments.end(), {"--gen_c_file_name", JoinPath(kOutputDirectory, "host"),
                                     "--gen_device_file_name", JoinPath(kOutputDirectory, "device"),
                                     "--include_file_name", "fatbin.c"});
  arguments.insert(arguments.end(),
                   {"--stub_file_name", stubs_path, run.text_path, "-o", code_path});
  CUBINET_ASSIGN_OR_RETURN(FrontEndResult done, front_ends.Run(worker, run, context));

  JobResult result{.accepted = done.outcome.status == 0,
                   .log = done.outcome.out + done.outcome.err,
                   .ran = true};
  if (!result.accepted) return result;
  result.output = ReadFromStart(done.written[code_path].get()).value_or("");
  result.named_outputs[kStubsOutput] = ReadFromStart(done.written[stubs_path].get()).value_or("");
  if (result.output.empty()) return WroteNothing(name);
  return result;
}

}  // namespace cubinet
