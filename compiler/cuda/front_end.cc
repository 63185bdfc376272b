#include "compiler/cuda/front_end.h"

#include <algorithm>
#include <functional>

#include "compiler/cuda/allow_list.h"
#include "compiler/cuda/nvcc_front_end.h"
#include "compiler/cuda/nvrtc_front_end.h"
#include "compiler/cuda/nvrtc_ptx.h"
#include "compiler/stages/known_errors.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/ptx.h"
#include "core/request/normalize.h"

namespace cubinet {
namespace {

// One front end's try at the source. What it said reaches the user only if it is the one that
// counts.
struct Attempt {
  absl::StatusOr<CudaCode> code = absl::UnknownError("not tried");
  std::vector<Diagnostic> diagnostics;

  // Otherwise it gave code, or a fault that no other front end may cover up.
  bool refused() const { return absl::IsInvalidArgument(code.status()); }
  // Null if there is none.
  const Diagnostic* first_error() const {
    const auto first =
        std::ranges::find(diagnostics, Diagnostic::Severity::kError, &Diagnostic::severity);
    return first == diagnostics.end() ? nullptr : &*first;
  }
  size_t errors() const {
    return std::ranges::count(diagnostics, Diagnostic::Severity::kError, &Diagnostic::severity);
  }
};

// Any other error is the source's own, and NVRTC must not cover it up.
bool ClashesWithTheHost(const Attempt& attempt) {
  const Diagnostic* first = attempt.first_error();
  return first != nullptr && IsClashWithHost(*first);
}

// Whoever meant the file for nvcc has made a mistake, and must hear of it.
Diagnostic NoteOnRefusal(Diagnostic error) {
  error.severity = Diagnostic::Severity::kNote;
  error.message = absl::StrCat(
      "compiled as NVRTC reads it, with every variable on the device; nvcc refuses it: ",
      error.message);
  return error;
}

// Such a kernel would be launched without a check of its arguments' types.
bool HasKernelWithoutTypes(const CudaCode& code) {
  return std::ranges::any_of(
      ReadPtx(code.content).value_or(PtxInfo()).kernels, [&](const KernelInfo& kernel) {
        return !kernel.symbol.starts_with("_Z") && !code.signatures.contains(kernel.symbol);
      });
}

class AutoFrontEnd {
 public:
  AutoFrontEnd(const Request& request, const File& source, const Target& target,
               StageRunner& runner)
      : request_(request), source_(source), target_(target), runner_(runner) {}

  absl::StatusOr<CudaCode> Run(FrontEndChoice choice) {
    const absl::Status nvcc_is_there = runner_.context().with_host_compiler.status();
    if (choice.name == kNvrtcFrontEnd) {
      Attempt quick = Try([&] { return CompileWithNvrtc(request_, source_, target_, runner_); });
      std::optional<std::string> doubt =
          quick.code.ok() ? MakeLikeNvccs(quick.code->content) : "NVRTC refuses it";
      if (!doubt && nvcc_is_there.ok() && HasKernelWithoutTypes(*quick.code))
        doubt = "NVRTC does not tell the parameter types of an extern \"C\" kernel in a namespace";
      const bool has_last_word = !quick.code.ok() && (!quick.refused() || !nvcc_is_there.ok());
      if (!doubt || has_last_word) return Take(std::move(quick), choice);
      choice = {kNvccFrontEnd, *doubt};
    }
    if (!nvcc_is_there.ok()) {
      return runner_.Reject(
          {.file = source_.path,
           .message = absl::StrCat("it needs nvcc's front end, because ", choice.reason, "; but ",
                                   nvcc_is_there.message(),
                                   ". If it was written for NVRTC, use --frontend nvrtc"),
           .cause = Diagnostic::Cause::kNeedsNvcc});
    }
    return RunFromNvcc(choice);
  }

 private:
  absl::StatusOr<CudaCode> RunFromNvcc(const FrontEndChoice& choice) {
    Attempt checked = TryNvcc(Dialect::kNvccsWithoutHostCalls);
    if (!checked.refused()) return Take(std::move(checked), choice);

    Attempt lenient = TryNvcc(Dialect::kNvrtcs);
    if (!lenient.refused()) {
      return Take(std::move(lenient),
                  {kNvccFrontEnd,
                   "nvcc takes it with NVRTC's liberties: functions without __device__, and types "
                   "of its own under the host's names"});
    }
    // What is left is a call of a host function that no GPU could run. It stays as nvcc has it.
    Attempt strict = TryNvcc(Dialect::kNvccs);
    if (!strict.refused()) return Take(std::move(strict), choice);

    CUBINET_ASSIGN_OR_RETURN(const bool may_substitute,
                             SuitsSubstituteHeaders(request_, runner_.context()));
    if (may_substitute && ClashesWithTheHost(lenient)) {
      Attempt last = Try([&] {
        return CompileWithNvrtc(request_, source_, target_, runner_, StandardHeaders::kSubstitutes);
      });
      last.diagnostics.push_back(NoteOnRefusal(*lenient.first_error()));
      if (!last.refused()) return Take(std::move(last), {kNvrtcFrontEnd, "only NVRTC takes it"});
    }
    // A slip in a source that was written for NVRTC must not drown in complaints about the dialect.
    return Take(std::move(lenient.errors() < strict.errors() ? lenient : strict), choice);
  }

  Attempt TryNvcc(Dialect dialect) {
    return Try([&] { return CompileWithNvcc(request_, source_, target_, runner_, dialect); });
  }

  Attempt Try(const std::function<absl::StatusOr<CudaCode>()>& compile) {
    Attempt attempt{.code = compile()};
    attempt.diagnostics = std::exchange(runner_.diagnostics, {});
    return attempt;
  }

  absl::StatusOr<CudaCode> Take(Attempt attempt, const FrontEndChoice& choice) {
    runner_.diagnostics = std::move(attempt.diagnostics);
    if (attempt.code.ok()) attempt.code->front_end = choice;
    return std::move(attempt.code);
  }

  const Request& request_;
  const File& source_;
  const Target& target_;
  StageRunner& runner_;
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
                                     StageRunner& runner) {
  CUBINET_RETURN_IF_ERROR(CleanText(source.path, *source.content).status());
  if (request.options.frontend.empty())
    return AutoFrontEnd(request, source, target, runner).Run(first);
  CUBINET_ASSIGN_OR_RETURN(CudaCode code, first.name == kNvccFrontEnd
                                              ? CompileWithNvcc(request, source, target, runner)
                                              : CompileWithNvrtc(request, source, target, runner));
  code.front_end = first;
  return code;
}

}  // namespace cubinet
