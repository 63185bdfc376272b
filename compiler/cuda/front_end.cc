#include "compiler/cuda/front_end.h"

#include <algorithm>
#include <functional>

#include "base/status.h"
#include "base/text.h"
#include "compiler/cuda/allow_list.h"
#include "compiler/cuda/nvcc_front_end.h"
#include "compiler/cuda/nvrtc_front_end.h"
#include "compiler/cuda/nvrtc_ptx.h"
#include "proto/option_table.h"

namespace cubinet {
namespace {

// nvcc only warns when device code calls a host function from a __host__ __device__ one, and then
// leaves out the code around the call.
bool WarnsOfHostCall(const std::vector<Diagnostic>& diagnostics) {
  return std::ranges::any_of(diagnostics, [](const Diagnostic& diagnostic) {
    return std::ranges::any_of(kHostCallWarnings, [&](int number) {
      return diagnostic.message.ends_with(absl::StrCat("[#", number, "]"));
    });
  });
}

// One front end's try at the source. What it said reaches the user only if it is the one that
// counts.
struct Attempt {
  absl::StatusOr<CudaCode> code = absl::UnknownError("not tried");
  std::vector<Diagnostic> diagnostics;

  // Otherwise it gave code, or a fault that no other front end may cover up.
  bool refused() const { return absl::IsInvalidArgument(code.status()); }
  size_t errors() const {
    return std::ranges::count(diagnostics, Diagnostic::Severity::kError, &Diagnostic::severity);
  }
};

class AutoFrontEnd {
 public:
  AutoFrontEnd(const Request& request, const File& source, const Target& target, StageLog& log)
      : request_(request), source_(source), target_(target), log_(log) {}

  absl::StatusOr<CudaCode> Run(FrontEndChoice choice) {
    const absl::Status nvcc_is_there = log_.context().with_host_compiler.status();
    if (choice.name == kNvrtcFrontEnd) {
      Attempt quick = Try([&] { return CompileWithNvrtc(request_, source_, target_, log_); });
      const std::optional<std::string> doubt =
          quick.code.ok() ? MakeLikeNvccs(quick.code->content) : "NVRTC refuses it";
      const bool has_last_word = !quick.code.ok() && (!quick.refused() || !nvcc_is_there.ok());
      if (!doubt || has_last_word) return Take(std::move(quick), choice);
      choice = {kNvccFrontEnd, *doubt};
    }
    if (!nvcc_is_there.ok()) {
      return log_.Reject(
          {.file = source_.path,
           .message = absl::StrCat("it needs nvcc's front end, because ", choice.reason, "; but ",
                                   nvcc_is_there.message(),
                                   ". If it was written for NVRTC, use --frontend nvrtc")});
    }
    return RunFromNvcc(choice);
  }

 private:
  absl::StatusOr<CudaCode> RunFromNvcc(const FrontEndChoice& choice) {
    Attempt strict = Try([&] { return CompileWithNvcc(request_, source_, target_, log_); });
    if (!strict.refused() && !WarnsOfHostCall(strict.diagnostics))
      return Take(std::move(strict), choice);

    Attempt lenient =
        Try([&] { return CompileWithNvcc(request_, source_, target_, log_, Dialect::kNvrtcs); });
    if (!lenient.refused()) {
      return Take(std::move(lenient),
                  {kNvccFrontEnd,
                   "nvcc takes it with NVRTC's liberties: functions without __device__, and types "
                   "of its own under the host's names"});
    }
    if (!strict.refused()) return Take(std::move(strict), choice);

    CUBINET_ASSIGN_OR_RETURN(const bool may_substitute,
                             SuitsSubstituteHeaders(request_, log_.context()));
    if (may_substitute) {
      Attempt last = Try([&] {
        return CompileWithNvrtc(request_, source_, target_, log_, HostHeaders::kSubstitutes);
      });
      if (!last.refused()) return Take(std::move(last), {kNvrtcFrontEnd, "only NVRTC takes it"});
    }
    // A slip in a source that was written for NVRTC must not drown in complaints about the dialect.
    return Take(std::move(lenient.errors() < strict.errors() ? lenient : strict), choice);
  }

  Attempt Try(const std::function<absl::StatusOr<CudaCode>()>& compile) {
    Attempt attempt{.code = compile()};
    attempt.diagnostics = std::exchange(log_.diagnostics, {});
    return attempt;
  }

  absl::StatusOr<CudaCode> Take(Attempt attempt, const FrontEndChoice& choice) {
    log_.diagnostics = std::move(attempt.diagnostics);
    if (attempt.code.ok()) attempt.code->front_end = choice;
    return std::move(attempt.code);
  }

  const Request& request_;
  const File& source_;
  const Target& target_;
  StageLog& log_;
};

}  // namespace

absl::StatusOr<FrontEndChoice> ChooseFrontEnd(const Request& request, const JobContext& context) {
  if (request.sources[0].format != Format::kCuda) return FrontEndChoice();
  const std::string& asked = request.options.frontend;
  if (!asked.empty()) return FrontEndChoice{asked, "it was asked for"};
  CUBINET_ASSIGN_OR_RETURN(const std::optional<std::string> doubt,
                           FindOutsideAllowList(request, context));
  if (doubt) return FrontEndChoice{kNvccFrontEnd, *doubt};
  return FrontEndChoice{kNvrtcFrontEnd, "it uses only what NVRTC compiles as nvcc does"};
}

absl::StatusOr<CudaCode> CompileCuda(const Request& request, const File& source,
                                     const Target& target, const FrontEndChoice& first,
                                     StageLog& log) {
  CUBINET_RETURN_IF_ERROR(CleanText(source.path, *source.content).status());
  if (request.options.frontend.empty())
    return AutoFrontEnd(request, source, target, log).Run(first);
  CUBINET_ASSIGN_OR_RETURN(CudaCode code, first.name == kNvccFrontEnd
                                              ? CompileWithNvcc(request, source, target, log)
                                              : CompileWithNvrtc(request, source, target, log));
  code.front_end = first;
  return code;
}

}  // namespace cubinet
