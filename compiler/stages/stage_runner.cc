#include "compiler/stages/stage_runner.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "compiler/stages/diagnostics.h"

namespace cubinet {
namespace {

using Severity = Diagnostic::Severity;

std::string WithInputNamed(std::string log) {
  constexpr absl::string_view kInput = "ptxas /proc/self/fd/";
  for (size_t at = 0; (at = log.find(kInput.data(), at)) != std::string::npos;)
    log.replace(at, log.find_first_not_of("0123456789", at + kInput.size()) - at,
                "ptxas input.ptx");
  return log;
}

void AddAdvice(Diagnostic& diagnostic, Stage stage) {
  const std::string& message = diagnostic.message;
  absl::string_view advice;
  if (absl::StartsWith(message, "cannot open source file \"/")) {
    advice = "a compile sees no file by its absolute path: give its folder with -I";
  } else if (absl::StartsWith(message, "cannot open source file")) {
    advice =
        "NVRTC sees only the toolchain, the source's folder and the folders given with -I; for "
        "the host's standard headers, leave out --frontend nvrtc";
  } else if (absl::EndsWith(message, ": No such file or directory")) {
    advice = absl::StartsWith(message, "/")
                 ? "a compile sees no file by its absolute path: give its folder with -I"
                 : "a compile sees only the standard headers, the toolchain, the source's folder "
                   "and the folders given with -I";
  } else if (stage == Stage::kNvrtc && (absl::StrContains(message, "not allowed in JIT mode") ||
                                        absl::StartsWith(message, "identifier \"cuda") ||
                                        absl::StrContains(diagnostic.context, "<<<"))) {
    advice = "NVRTC takes no host code; nvcc's front end does";
  } else if (absl::StrContains(message, "Unresolved extern")) {
    advice = "define it in this source, or compile with --relocatable and then `cubinet link`";
  } else if (absl::StartsWith(message, "extended character ") ||
             (message == "unrecognized token" &&
              !std::ranges::all_of(diagnostic.context, absl::ascii_isascii))) {
    advice = "this line has a character outside ASCII, such as a no-break space or a curly quote";
  }
  if (advice.empty()) return;
  absl::StrAppend(&diagnostic.context, diagnostic.context.empty() ? "" : "\n", "  (", advice, ")");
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
  JobContext context = context_;
  if (NeedsHostCompiler(job.stage)) {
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
  if (request_.options.verbatim) {
    if (!result->log.empty())
      diagnostics.push_back({.severity = Severity::kNote,
                             .file = std::string(stage),
                             .message = WithInputNamed(result->log)});
    return result->accepted ? result
                            : Reject({.file = std::string(stage), .message = "refused it"});
  }
  bool accepted = result->accepted;
  bool explained = false;
  for (Diagnostic& diagnostic : ParseToolLog(result->log, input_name)) {
    if (diagnostic.severity == Severity::kWarning && request_.options.warnings_as_errors) {
      diagnostic.severity = Severity::kError;
      diagnostic.message += " [--Werror]";
      accepted = false;
    }
    explained = explained || diagnostic.severity == Severity::kError;
    if (diagnostic.severity != Severity::kError && request_.options.no_warnings && accepted)
      continue;
    AddAdvice(diagnostic, job.stage);
    diagnostics.push_back(std::move(diagnostic));
  }
  if (accepted) return result;
  if (explained) return Rejection();
  return Reject({.file = std::string(input_name), .message = absl::StrCat(stage, " refused it")});
}

absl::Status StageRunner::Reject(Diagnostic error) {
  diagnostics.push_back(std::move(error));
  return Rejection();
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

absl::Status StageRunner::Rejection() const {
  const auto first = std::ranges::find(diagnostics, Severity::kError, &Diagnostic::severity);
  return Rejected(request_.link ? "cannot link" : "cannot compile " + request_.sources[0].path,
                  target_.empty() ? "" : " for ", target_, "\n", first->ToString());
}

}  // namespace cubinet
