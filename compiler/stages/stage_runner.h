#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/job/job.h"
#include "cubinet/artifact.h"

namespace cubinet {

// Called, from any thread, when a tool starts. `target` is empty for a stage that covers all.
using ProgressCallback = std::function<void(absl::string_view stage, absl::string_view target)>;

// Runs the stages of one request for one target, and gathers what they say.
class StageRunner {
 public:
  StageRunner(JobRunner& runner, const Request& request, JobContext context, std::string target,
              ProgressCallback progress);

  // Rejected if the tool refuses the input, or warns where warnings are errors.
  absl::StatusOr<JobResult> Run(const Job& job, absl::string_view input_name);

  // Records an error of our own, and returns the matching Rejected status.
  absl::Status Reject(Diagnostic error);

  // Records a warning of our own. Rejected where warnings are errors.
  absl::Status Warn(Diagnostic warning);

  const JobContext& context() const { return context_; }

  std::vector<Diagnostic> diagnostics;
  // In place of diagnostics, where the request's Policy says so.
  std::vector<ToolLog> tool_logs;
  std::set<std::string> absent_headers;
  std::string failed_stage;
  // Whether any tool was started.
  bool ran = false;

 private:
  // Each is Rejected if the job's input is.
  absl::Status TakeWholeLog(Stage stage, const JobResult& result);
  absl::Status TakeDiagnostics(Stage stage, const JobResult& result, absl::string_view input_name);
  // There must be one.
  std::string FirstError() const;
  absl::Status Rejection(absl::string_view reason) const;

  JobRunner& runner_;
  const Request& request_;
  JobContext context_;
  std::string target_;
  ProgressCallback progress_;
};

}  // namespace cubinet
