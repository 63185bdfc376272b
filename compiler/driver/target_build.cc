#include "compiler/driver/target_build.h"

#include <map>

#include "absl/strings/match.h"
#include "compiler/driver/only_kernel.h"
#include "compiler/stages/diagnostics.h"
#include "compiler/stages/lto_options.h"
#include "compiler/stages/stage_jobs.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/cpp_source.h"
#include "core/formats/cubin.h"
#include "core/formats/fatbin.h"
#include "core/formats/kernel_name.h"
#include "core/formats/parameter_types.h"
#include "core/formats/ptx.h"
#include "core/formats/ptx_declarations.h"
#include "core/request/normalize.h"
#include "core/request/policy.h"
#include "core/types/format_table.h"
#include "core/types/target_limits.h"

namespace cubinet {
namespace {

// The driver supplies these when it loads the code.
bool IsDriverFunction(absl::string_view name) {
  return name == "vprintf" || name == "malloc" || name == "free" || absl::StartsWith(name, "__") ||
         absl::StartsWith(name, "cnp");
}

// Projects have CUDA files with host code alone, which nvcc compiles to empty code. Where a file
// speaks of a kernel itself, or stands alone, the lack of one is a slip.
bool IsPartOfAProgram(const File& source) {
  const std::string code = StripComments(CleanText(source.path, *source.content).value_or(""));
  return !absl::StrContains(code, "__global__") && !ScanIncludes(code).headers.empty();
}

// Later diagnostics point into this text, which `--emit` gives.
File Generated(std::string content, Format format) {
  File file =
      File::FromContent(absl::StrCat("<generated ", FormatName(format), ">"), std::move(content));
  file.format = format;
  return file;
}

// What a cubin does not record.
void AddFromPtx(const KernelInfo& declared, KernelInfo& kernel) {
  kernel.dynamic_shared_bytes = declared.dynamic_shared_bytes;
  kernel.ptx_instructions = declared.ptx_instructions;
  if (declared.params.size() != kernel.params.size()) return;
  for (size_t i = 0; i < kernel.params.size(); ++i) {
    kernel.params[i].alignment = declared.params[i].alignment;
    kernel.params[i].kind = declared.params[i].kind;
    kernel.params[i].type = declared.params[i].type;
  }
}

// Follows the plan that the stage table gives. Each step takes the code one format further.
class TargetBuild {
 public:
  TargetBuild(const Request& request, const Target& target, const FrontEndChoice& front_end,
              StageRunner& runner)
      : request_(request),
        options_(request.options),
        policy_(Policy::Of(request.options)),
        toolchain_(*runner.context().toolchain),
        target_(target),
        front_end_(front_end),
        runner_(runner),
        source_path_(request.sources[0].path) {}

  absl::StatusOr<TargetProduct> Run() {
    CUBINET_ASSIGN_OR_RETURN(File code, ReadSource());
    for (const Step& step : PlanOf(InputOf(request_), Goal())) {
      CUBINET_ASSIGN_OR_RETURN(code, Take(step, code));
      LeaveOutOtherKernels(code);
      CUBINET_RETURN_IF_ERROR(Describe(code));
    }
    if (code.format == Format::kPtx && MustCheckPtx()) {
      const Job check = CheckPtxJob(options_, *code.content, target_);
      CUBINET_RETURN_IF_ERROR(runner_.Run(check, code.path).status());
    }
    product_.output = *code.content;
    if (code.format == Format::kLtoIr && policy_.chooses_arguments) {
      CUBINET_ASSIGN_OR_RETURN(product_.output, WithLinkerOptions(*code.content, options_));
    }
    return std::move(product_);
  }

 private:
  absl::StatusOr<File> ReadSource() {
    File source = request_.sources[0];
    // A link reads all its inputs itself.
    if (request_.link) return source;
    CUBINET_ASSIGN_OR_RETURN(source.content, ContentOf(source, runner_.context()));
    if (source.format == Format::kPtx && policy_.cleans_ptx) {
      CUBINET_ASSIGN_OR_RETURN(source, CleanPtx(source));
    }
    LeaveOutOtherKernels(source);
    CUBINET_RETURN_IF_ERROR(Describe(source));
    return source;
  }

  absl::StatusOr<File> Take(const Step& step, File code) {
    if (RowOf(step.stage).input == Format::kCuda) return RunFrontEnd(code, step.output);
    if (step.stage == Stage::kJitLink) return Link();
    if (step.stage == Stage::kPtxas && declared_.empty()) {
      // Given no kernel, ptxas writes this one to a temporary file, which the sandbox forbids. It
      // leaves the kernel out of the cubin either way.
      code =
          File::FromContent(code.path, *code.content + "\n.entry __cuda_dummy_entry__ { ret; }\n");
    }
    CUBINET_ASSIGN_OR_RETURN(const Job job, JobFor(step, {request_, toolchain_, target_, code}));
    return RunJob(job, code, step.output);
  }

  // Where the name fits no kernel, or several, all stay, so that the caller can say which there
  // are.
  void LeaveOutOtherKernels(File& code) {
    if (options_.only_kernel.empty() || code.format != Format::kPtx) return;
    const auto named = std::ranges::find_if(names_, [&](const auto& kernel) {
      return std::ranges::count(kernel.second, options_.only_kernel) != 0;
    });
    const std::optional<std::string> symbol =
        named != names_.end() ? named->first : KernelCalled(options_.only_kernel, *code.content);
    if (!symbol || symbol->empty()) return;
    // ptxas's messages must name the lines of the user's own PTX.
    const bool keep_lines = code.path == source_path_;
    code = File::FromContent(code.path, WithOnlyKernel(*code.content, *symbol, keep_lines));
    code.format = Format::kPtx;
  }

  // Notes what the code shows of its kernels.
  absl::Status Describe(const File& code) {
    if (code.format == Format::kPtx) return DescribePtx(code);
    if (code.format == Format::kCubin) return DescribeCubin(code);
    return absl::OkStatus();
  }

  // A fatbin is packed later, from the products of all targets.
  Format Goal() const {
    if (request_.emit != Format::kFatbin) return request_.emit;
    return request_.targets.cubins.contains(target_) ? Format::kCubin : Format::kPtx;
  }

  // Whether ptxas must see PTX from which no cubin is made. nvcc shows it that of sm_90 and later.
  // Nor does a fatbin of ours ship PTX that every driver would refuse.
  bool MustCheckPtx() const {
    const bool nvcc_would = request_.sources[0].format == Format::kCuda && target_.number() >= 90;
    return nvcc_would || (request_.emit == Format::kFatbin && policy_.checks_code);
  }

  absl::StatusOr<File> RunJob(const Job& job, const File& input, Format output) {
    CUBINET_ASSIGN_OR_RETURN(JobResult result, runner_.Run(job, input.path));
    spills_.merge(ParseSpills(result.log));
    return Generated(std::move(result.output), output);
  }

  absl::StatusOr<File> RunFrontEnd(const File& source, Format output) {
    const auto compile = options_.only_kernel.empty() ? CompileCuda : CompileCudaForOneKernel;
    CUBINET_ASSIGN_OR_RETURN(CudaCode code,
                             compile(request_, source, target_, front_end_, runner_));
    for (size_t i = 0; i < code.symbols.size(); ++i)
      names_[code.symbols[i]].push_back(request_.names[i]);
    signatures_ = std::move(code.signatures);
    product_.front_end = std::move(code.front_end);
    may_lack_kernels_ = request_.names.empty() && IsPartOfAProgram(source);
    return Generated(std::move(code.content), output);
  }

  absl::StatusOr<File> CleanPtx(const File& source) {
    CUBINET_ASSIGN_OR_RETURN(std::string text, CleanText(source.path, *source.content));
    File ptx = File::FromContent(source.path, WithAsciiComments(std::move(text)));
    ptx.format = Format::kPtx;
    const absl::StatusOr<PtxInfo> info = ReadPtx(*ptx.content);
    if (!info.ok()) return Refuse(source, 1, info.status().message());
    if (info->target.number() > target_.number()) {
      return Refuse(source, 0, "its .target ", info->target.Name(), " is newer than ",
                    target_.Name());
    }
    if (info->version <= toolchain_.ptx_version()) return ptx;
    const std::string release = CudaReleaseOfPtx(info->version);
    return Refuse(source, info->version_line, "PTX .version ", PtxVersionName(info->version),
                  " is newer than the ", PtxVersionName(toolchain_.ptx_version()),
                  " that the toolchain ", toolchain_.id().name, " (CUDA ", toolchain_.id().version,
                  ") takes. Use a --toolchain of ",
                  release.empty() ? "a newer CUDA" : "CUDA " + release + " or newer",
                  ", or have the producer write an older version");
  }

  // nvJitLink would read the first of several joined fatbins, and no more.
  absl::Status AddEachFatbin(const File& file, std::vector<File>& inputs) {
    const absl::Status sound = ReadFatbin(*file.content).status();
    if (!sound.ok()) return Refuse(file, 0, sound.message());
    CUBINET_ASSIGN_OR_RETURN(const auto fatbins, SplitFatbins(*file.content));
    for (size_t i = 0; i < fatbins.size(); ++i) {
      const std::string path = i == 0 ? file.path : absl::StrCat(file.path, "#", i + 1);
      inputs.push_back(File::FromContent(path, std::string(fatbins[i])));
      inputs.back().format = Format::kFatbin;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<File> Link() {
    std::vector<File> inputs;
    uint64_t bytes = 0;
    for (File input : request_.sources) {
      CUBINET_ASSIGN_OR_RETURN(input.content, ContentOf(input, runner_.context()));
      bytes += input.content->size();
      if (bytes > kMaxRequestBytes)
        return Rejected("the inputs are larger than ", kMaxRequestBytes >> 20, " MiB together");
      if (input.format == Format::kFatbin) {
        CUBINET_RETURN_IF_ERROR(AddEachFatbin(input, inputs));
        continue;
      }
      if (input.format == Format::kPtx) {
        CUBINET_ASSIGN_OR_RETURN(input, CleanPtx(input));
      } else if (input.format == Format::kCubin) {
        const absl::StatusOr<CubinInfo> cubin = ReadCubin(*input.content);
        if (!cubin.ok()) return Refuse(input, 0, cubin.status().message());
        if (!cubin->relocatable)
          return Refuse(input, 0, "not relocatable: compile it with --relocatable");
      }
      inputs.push_back(std::move(input));
    }
    const File first = inputs[0];
    const absl::StatusOr<Options> options =
        LinksLtoIr(inputs, target_) ? WithOptionsOfLtoIr(options_, inputs, target_) : options_;
    if (!options.ok()) return Refuse(first, 0, options.status().message());
    CUBINET_ASSIGN_OR_RETURN(File linked, RunJob(JitLinkJob(*options, std::move(inputs), target_),
                                                 first, Format::kCubin));
    CUBINET_ASSIGN_OR_RETURN(const CubinInfo cubin, ReadCubin(*linked.content));
    for (const std::string& symbol : cubin.undefined_functions) {
      if (!IsDriverFunction(symbol)) return Refuse(first, 0, "no input defines ", Demangle(symbol));
    }
    return linked;
  }

  absl::Status DescribePtx(const File& ptx) {
    const Format goal = Goal();
    absl::StatusOr<PtxInfo> read = ReadPtx(*ptx.content);
    if (!read.ok() && !policy_.checks_code) return absl::OkStatus();
    CUBINET_ASSIGN_OR_RETURN(PtxInfo info, std::move(read));
    const bool portable = info.target.suffix() == Target::Suffix::kNone;
    const bool handed_out = goal == Format::kPtx || request_.targets.ptx.contains(target_);
    if (handed_out &&
        (portable ? info.target.number() > target_.number() : info.target != target_)) {
      return Refuse(ptx, 0, "its .target ", info.target.Name(), " cannot stand for ",
                    target_.PtxName());
    }
    product_.ptx = *ptx.content;
    for (const KernelInfo& kernel : info.kernels) declared_[kernel.symbol] = kernel;
    // Where ptxas follows, it should explain malformed PTX before we count kernels.
    return goal == Format::kPtx ? SetKernels(std::move(info.kernels)) : absl::OkStatus();
  }

  absl::Status DescribeCubin(const File& code) {
    absl::StatusOr<CubinInfo> cubin = ReadCubin(*code.content);
    if (!cubin.ok()) return Refuse(code, 0, cubin.status().message());
    if (code.path == source_path_ && cubin->target != target_) {
      return Refuse(code, 0, "it holds ", cubin->target.Name(), " code, not ", target_.Name());
    }
    return SetKernels(std::move(cubin->kernels));
  }

  absl::Status SetKernels(std::vector<KernelInfo> kernels) {
    const Format input = request_.sources[0].format;
    if (kernels.empty() && !options_.relocatable && policy_.checks_code &&
        (request_.link || input != Format::kCubin)) {
      CUBINET_RETURN_IF_ERROR(ReportNoKernel());
    }
    for (KernelInfo& kernel : kernels) {
      kernel.target = target_;
      if (spills_.contains(kernel.symbol)) kernel.spill_bytes = spills_[kernel.symbol];
      if (declared_.contains(kernel.symbol)) AddFromPtx(declared_[kernel.symbol], kernel);
      if (signatures_.contains(kernel.symbol))
        AddParameterTypes(signatures_[kernel.symbol], kernel);
      // Several of the request's names can spell one instance, and each lists it.
      for (const std::string& name :
           names_.contains(kernel.symbol) ? names_[kernel.symbol] : std::vector{kernel.name}) {
        kernel.name = name;
        CUBINET_RETURN_IF_ERROR(SetDynamicShared(kernel));
        product_.kernels.push_back(kernel);
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReportNoKernel() {
    Diagnostic diagnostic{
        .file = source_path_,
        .message = absl::StrCat(
            "no kernel was found. ", RowOf(request_.sources[0].format).advice_on_no_kernel,
            request_.link ? "" : ". Code that is only to be linked needs --relocatable")};
    if (!may_lack_kernels_) return runner_.Reject(std::move(diagnostic));
    diagnostic.severity = Diagnostic::Severity::kNote;
    runner_.diagnostics.push_back(std::move(diagnostic));
    return absl::OkStatus();
  }

  absl::Status SetDynamicShared(KernelInfo& kernel) {
    const uint32_t stated = options_.dynamic_shared_bytes;
    if (stated != 0 && stated < kernel.dynamic_shared_bytes) {
      return Refuse(request_.sources[0], 0, kernel.name, " uses ", kernel.dynamic_shared_bytes,
                    " bytes of dynamic shared memory, and --dynamic-shared gives it ", stated);
    }
    if (stated != 0) kernel.dynamic_shared_bytes = stated;
    const absl::Status fits = CheckSharedMemoryFits(kernel, target_.number());
    if (fits.ok() || !policy_.checks_code) return absl::OkStatus();
    return Refuse(request_.sources[0], 0, fits.message());
  }

  template <typename... Pieces>
  absl::Status Refuse(const File& file, uint32_t line, const Pieces&... pieces) {
    return runner_.Reject({.file = file.path, .line = line, .message = absl::StrCat(pieces...)});
  }

  const Request& request_;
  const Options& options_;
  const Policy policy_;
  const Toolchain& toolchain_;
  const Target target_;
  const FrontEndChoice& front_end_;
  StageRunner& runner_;
  const std::string source_path_;
  bool may_lack_kernels_ = false;
  // By symbol.
  std::map<std::string, std::vector<std::string>> names_;
  std::map<std::string, std::string> signatures_;
  std::map<std::string, uint32_t> spills_;
  std::map<std::string, KernelInfo> declared_;
  TargetProduct product_;
};

}  // namespace

absl::StatusOr<TargetProduct> BuildTarget(const Request& request, const Target& target,
                                          const FrontEndChoice& front_end, StageRunner& runner) {
  return TargetBuild(request, target, front_end, runner).Run();
}

}  // namespace cubinet
