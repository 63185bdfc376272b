#include "compiler/stages/stage_runner.h"

#include <algorithm>

#include "compiler/stages/diagnostics.h"
#include "compiler/stages/known_errors.h"
#include "core/base/status.h"
#include "core/request/policy.h"

namespace cubinet {
namespace {

using Severity = Diagnostic::Severity;

// ptxas reads its input from a descriptor, whose number means nothing to a user.
std::string WithInputNamed(std::string log) {
  constexpr absl::string_view kInput = "ptxas /proc/self/fd/";
  for (size_t at = 0; (at = log.find(kInput.data(), at)) != std::string::npos;)
    log.replace(at, log.find_first_not_of("0123456789", at + kInput.size()) - at,
                "ptxas input.ptx");
  return log;
}

}  // namespace

StageRunner::StageRunner(JobRunner& runner, const Request& request, JobContext context,
                         std::string target, ProgressCallback progress)
    : runner_(runner),
      request_(request),
      context_(std::move(context)),
      target_(std::move(target)),
      progress_(std::move(progress)) {}

absl::StatusOr<JobResult> StageRunner::Run(const Job& job, absl::string_view input_name) {
  const absl::string_view stage = StageName(job.stage);
  // Otherwise a later revision of this stage would leave a stale result under the same key.
  if (!StagesFor(request_).Has(job.stage))
    return absl::InternalError(absl::StrCat("the request's key does not cover ", stage));
  JobContext context = context_;
  if (RowOf(job.stage).needs_host_compiler) {
    CUBINET_ASSIGN_OR_RETURN(context.toolchain, context.with_host_compiler);
  }
  context.on_start = [&] {
    ran = true;
    if (progress_) progress_(stage, target_);
  };
  absl::StatusOr<JobResult> result = runner_.Run(job, context);
  if (!result.ok()) {
    if (!absl::IsInternal(result.status())) return result;
    failed_stage = std::string(stage);
    return WithContext(result.status(), absl::StrCat(request_.sources[0].path,
                                                     target_.empty() ? "" : " for ", target_));
  }

  absent_headers.insert(result->headers_absent.begin(), result->headers_absent.end());
  CUBINET_RETURN_IF_ERROR(Policy::Of(request_.options).parses_logs
                              ? TakeDiagnostics(job.stage, *result, input_name)
                              : TakeWholeLog(job.stage, *result));
  return result;
}

absl::Status StageRunner::TakeWholeLog(Stage stage, const JobResult& result) {
  const std::string name(StageName(stage));
  if (!result.log.empty())
    tool_logs.push_back({name, WithInputNamed(result.log), !result.accepted});
  return result.accepted ? absl::OkStatus() : Rejection(name + " refused it");
}

absl::Status StageRunner::TakeDiagnostics(Stage stage, const JobResult& result,
                                          absl::string_view input_name) {
  bool accepted = result.accepted;
  bool has_error = false;
  for (Diagnostic& diagnostic : ParseToolLog(result.log, input_name)) {
    if (diagnostic.severity == Severity::kWarning && request_.options.warnings_as_errors) {
      diagnostic.severity = Severity::kError;
      diagnostic.message += " [--Werror]";
      accepted = false;
    }
    has_error = has_error || diagnostic.severity == Severity::kError;
    if (diagnostic.severity != Severity::kError && request_.options.no_warnings && accepted)
      continue;
    ExplainKnownError(diagnostic, stage);
    diagnostics.push_back(std::move(diagnostic));
  }
  if (accepted) return absl::OkStatus();
  if (has_error) return Rejection(FirstError());
  return Reject(
      {.file = std::string(input_name), .message = absl::StrCat(StageName(stage), " refused it")});
}

absl::Status StageRunner::Reject(Diagnostic error) {
  diagnostics.push_back(std::move(error));
  return Rejection(FirstError());
}

absl::Status StageRunner::Warn(Diagnostic warning) {
  if (request_.options.warnings_as_errors) {
    warning.severity = Severity::kError;
    warning.message += " [--Werror]";
    return Reject(std::move(warning));
  }
  if (!request_.options.no_warnings) diagnostics.push_back(std::move(warning));
  return absl::OkStatus();
}

std::string StageRunner::FirstError() const {
  return std::ranges::find(diagnostics, Severity::kError, &Diagnostic::severity)->ToString();
}

absl::Status StageRunner::Rejection(absl::string_view reason) const {
  return Rejected(request_.link ? "cannot link" : "cannot compile " + request_.sources[0].path,
                  target_.empty() ? "" : " for ", target_, "\n", reason);
}

}  // namespace cubinet
