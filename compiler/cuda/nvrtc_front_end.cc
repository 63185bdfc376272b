#include "compiler/cuda/nvrtc_front_end.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "compiler/cuda/host_abi.h"
#include "compiler/cuda/nvrtc_ptx.h"
#include "compiler/cuda/request_files.h"
#include "compiler/job/virtual_paths.h"
#include "compiler/stages/arguments.h"
#include "core/base/status.h"
#include "core/formats/cpp_tokens.h"
#include "core/formats/ptx.h"
#include "core/request/policy.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

const char* Word(bool value) { return value ? "true" : "false"; }

// As GCC reads -D: the first '=' stands for a space, and without one the value is 1.
std::string MacroDefinition(std::string macro) {
  const size_t equals = macro.find('=');
  if (equals == std::string::npos) macro += "=1";
  size_t name_end = macro.find_first_of("=( \t");
  if (macro[name_end] == '(') name_end = std::min(macro.find(')'), macro.size() - 1) + 1;
  macro[macro.find('=')] = ' ';
  return absl::StrCat(macro.substr(0, name_end), "=",
                      absl::StripAsciiWhitespace(macro.substr(name_end)));
}

Job NvrtcJob(const Request& request, const File& source, const Target& target,
             StandardHeaders standard_headers, uint32_t seed) {
  const Options& options = request.options;
  const FloatMode mode(options);
  Arguments arguments;
  // A virtual architecture stops NVRTC at PTX.
  arguments.Add("--gpu-architecture=", target.PtxName());
  arguments.Add("--std=c++", options.standard);
  arguments.Add("--frandom-seed=", seed);
  // nvcc has __int128, and lets a header hold functions that are not marked __device__.
  arguments.Add("--device-int128");
  arguments.Add("--device-as-default-execution-space");
  if (options.host == kArmHost) {
    // NVRTC does not document this way to its front end, so a test checks each release.
    arguments.Add("-Xcudafe=--unsigned_chars");
    arguments.Add("--define-macro=__CHAR_UNSIGNED__=1");
  } else if (kRunsOnArm) {
    arguments.Add("-Xcudafe=--signed_chars");
  }
  arguments.AddIf(request.emit == Format::kLtoIr, "-dlto");
  arguments.AddIf(IsForLinking(request), "-rdc=true");
  arguments.AddIf(options.fast_math, "--use_fast_math");
  arguments.Add("--ftz=", Word(mode.flush_to_zero));
  arguments.Add("--prec-div=", Word(mode.precise_division));
  arguments.Add("--prec-sqrt=", Word(mode.precise_sqrt));
  arguments.Add("--fmad=", Word(mode.fused_multiply_add));
  arguments.AddIf(options.line_info && !options.debug, "-lineinfo");
  arguments.AddFromTable(options, Stage::kNvrtc);
  for (const std::string& macro : options.defines) {
    arguments.Add("--define-macro=", MacroDefinition(macro));
  }
  for (const std::string& macro : options.undefines) arguments.Add("--undefine-macro=", macro);
  for (const std::string& folder : request.include_dirs) arguments.Add("--include-path=", folder);
  if (standard_headers == StandardHeaders::kSubstitutes) {
    arguments.Add("--include-path=", kSubstituteDirectory);
    arguments.Add("--pre-include=", kOwnDirectory, "/cubinet/exact_pow.h");
  }
  const auto names_source = [](const std::string& macro) {
    return absl::StrContains(macro, "_FILE__");
  };
  return {.stage = Stage::kNvrtc,
          .arguments = arguments.Take(),
          .inputs = {source},
          .headers = request.headers,
          .names = request.names,
          .traits = {.has_line_info = options.line_info || options.debug,
                     .macros_name_source = std::ranges::any_of(options.defines, names_source),
                     .emits_lto = request.emit == Format::kLtoIr}};
}

// The names that seem to be those of extern "C" kernels, so that the compile itself can be asked
// for their types. A wrong or missing guess only costs another compile.
std::set<std::string> GuessExternCKernels(const std::string& code) {
  std::set<std::string> names;
  bool after_extern_c = false;
  bool in_kernel_head = false;
  absl::string_view previous;
  for (const CppToken& token : TokenizeCpp(code)) {
    if (token.text == "\"C\"") after_extern_c = true;
    // A template has C++ linkage, so those that follow are unlikely to be extern "C".
    if (token.text == "template") after_extern_c = false;
    if (token.text == "__global__") in_kernel_head = after_extern_c;
    if (in_kernel_head && token.text == "(" && !absl::StartsWith(previous, "__")) {
      names.emplace(previous);
      in_kernel_head = false;
    }
    previous = token.text;
  }
  return names;
}

// From the symbol of the variable __cubinet_type_of<void(ARGS)>, that of a function f<int>(ARGS).
// Both start with one template's name, so the references to repeated types in ARGS keep their
// numbers.
std::string SignatureFromProbe(absl::string_view symbol) {
  symbol = absl::StripPrefix(symbol, "_Z17__cubinet_type_ofIF");
  return absl::StrCat("_Z1fIiE", absl::StripSuffix(symbol, "EE"));
}

class NvrtcCompile {
 public:
  NvrtcCompile(const Request& request, const File& source, const Target& target,
               StageRunner& runner, StandardHeaders standard_headers)
      : request_(request),
        source_(source),
        target_(target),
        runner_(runner),
        standard_headers_(standard_headers) {}

  absl::StatusOr<CudaCode> Run() {
    const JobContext& context = runner_.context();
    CUBINET_ASSIGN_OR_RETURN(seed_, SeedOf(request_, {}, context));
    // A probe is a variable template, which must leave no trace in the code.
    const bool has_ptx = request_.emit != Format::kLtoIr;
    const bool can_probe = has_ptx && request_.options.standard >= 14;
    std::set<std::string> guessed;
    if (can_probe && !request_.options.debug) {
      CUBINET_ASSIGN_OR_RETURN(const std::string code, CodeOf(source_, context));
      guessed = GuessExternCKernels(code);
    }

    absl::StatusOr<JobResult> result = Compile(guessed);
    if (absl::IsInvalidArgument(result.status()) && !guessed.empty()) {
      guessed.clear();
      result = Compile(guessed);
    }
    if (result.ok() && IsForLinking(request_) && !result->headers_read.empty()) {
      // Only now is it known which headers the seed must cover.
      CUBINET_ASSIGN_OR_RETURN(seed_, SeedOf(request_, result->headers_read, context));
      result = Compile(guessed);
    }
    if (!result.ok()) return result.status();
    if (can_probe) CUBINET_RETURN_IF_ERROR(ProbeTheRest(result->output));

    CUBINET_ASSIGN_OR_RETURN(std::optional<Diagnostic> doubt,
                             FindHostMismatch(request_, result->headers_read, context));
    if (doubt) CUBINET_RETURN_IF_ERROR(runner_.Warn(*std::move(doubt)));
    return CudaCode{std::move(result->output), std::move(result->symbols), std::move(signatures_)};
  }

 private:
  // Also asks for the type of each kernel in `probed`. The log then has what this run said alone.
  absl::StatusOr<JobResult> Compile(const std::set<std::string>& probed) {
    Job job = NvrtcJob(request_, source_, target_, standard_headers_, seed_);
    for (const std::string& name : probed)
      job.names.push_back(absl::StrCat("&__cubinet_type_of<decltype(::", name, ")>"));
    if (!probed.empty())
      job.arguments.push_back(absl::StrCat("--pre-include=", kOwnDirectory, "/cubinet/type_of.h"));
    runner_.diagnostics.clear();
    CUBINET_ASSIGN_OR_RETURN(JobResult result, runner_.Run(job, source_.path));

    const auto first_probe = result.symbols.begin() + std::ssize(request_.names);
    const std::vector<std::string> probes(first_probe, result.symbols.end());
    result.symbols.erase(first_probe, result.symbols.end());
    auto probe = probes.begin();
    for (const std::string& name : probed) signatures_[name] = SignatureFromProbe(*probe++);
    RemoveVariables(probes, result.output);
    return result;
  }

  // Compiles once more, for the extern "C" kernels that the guess missed.
  absl::Status ProbeTheRest(const std::string& ptx) {
    std::set<std::string> missed;
    for (const KernelInfo& kernel : ReadPtx(ptx).value_or(PtxInfo()).kernels) {
      if (!absl::StartsWith(kernel.symbol, "_Z") && !absl::StartsWith(kernel.symbol, "__nv_") &&
          !signatures_.contains(kernel.symbol)) {
        missed.insert(kernel.symbol);
      }
    }
    if (missed.empty()) return absl::OkStatus();
    std::vector<Diagnostic> said = std::move(runner_.diagnostics);
    const absl::Status status = Compile(missed).status();
    runner_.diagnostics = std::move(said);
    // One in a namespace is not found under its plain name, and goes without types.
    return absl::IsInvalidArgument(status) ? absl::OkStatus() : status;
  }

  const Request& request_;
  const File& source_;
  const Target& target_;
  StageRunner& runner_;
  const StandardHeaders standard_headers_;
  uint32_t seed_ = 0;
  std::map<std::string, std::string> signatures_;
};

}  // namespace

absl::StatusOr<CudaCode> CompileWithNvrtc(const Request& request, const File& source,
                                          const Target& target, StageRunner& runner,
                                          StandardHeaders standard_headers) {
  return NvrtcCompile(request, source, target, runner, standard_headers).Run();
}

}  // namespace cubinet
