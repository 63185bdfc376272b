#include "compiler/cuda/nvcc_front_end.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/cuda/nvrtc_dialect.h"
#include "compiler/cuda/request_files.h"
#include "compiler/stages/arguments.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/kernel_name.h"
#include "core/formats/ptx.h"
#include "core/request/nvcc_options.h"
#include "core/request/policy.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

// The numbers of "calling a __host__ function from a __host__ __device__ function", plain and for
// constexpr functions, where device code reaches the call.
constexpr std::array kHostCallWarnings = {20011, 20013, 20015};
// The same, whether or not device code reaches it.
constexpr int kPossibleHostCallWarning = 20014;

bool Has(const Options& options, const char* option) {
  return std::ranges::count(options.nvcc, option) != 0;
}

std::string NameVariable(uint32_t seed, size_t index) {
  return absl::StrCat("__cubinet_name_", seed, "_", index);
}

void AddTargetMacros(const Request& request, const Target& target, Arguments& arguments) {
  const int number = target.number() * 10;
  arguments.Add("-D__CUDA_ARCH__=", number);
  if (target.suffix() == Target::Suffix::kExact) {
    arguments.Add("-D__CUDA_ARCH_FEAT_SM", target.number(), "_ALL");
    arguments.Add("-D__CUDA_ARCH_SPECIFIC__=", number);
  }
  arguments.AddIf(target.suffix() != Target::Suffix::kNone,
                  "-D__CUDA_ARCH_FAMILY_SPECIFIC__=", number);
  std::set<int> listed;
  for (const Target& each : request.targets.All()) listed.insert(each.number() * 10);
  arguments.Add("-D__CUDA_ARCH_LIST__=", absl::StrJoin(listed, ","));
}

void AddReleaseMacros(const std::string& release, Arguments& arguments) {
  std::vector<std::string> parts = absl::StrSplit(release, '.');
  parts.resize(3, "0");
  arguments.Add("-D__CUDACC_VER_MAJOR__=", parts[0]);
  arguments.Add("-D__CUDACC_VER_MINOR__=", parts[1]);
  arguments.Add("-D__CUDACC_VER_BUILD__=", parts[2]);
  arguments.Add("-D__CUDA_API_VER_MAJOR__=", parts[0]);
  arguments.Add("-D__CUDA_API_VER_MINOR__=", parts[1]);
  for (const char* macro : {"CUDA_DOUBLE_MATH_FUNCTIONS", "__CUDACC__", "__NVCC__",
                            "__NVCC_DIAG_PRAGMA_SUPPORT__", "__CUDACC_DEVICE_ATOMIC_BUILTINS__"})
    arguments.Add("-D", macro);
}

// `release` is CUDA's, as "13.0.88". For each of the request's names the text gets a variable with
// that kernel's address, which instantiates it and shows its symbol.
Job PreprocessJob(const Request& request, const File& source, const Target& target,
                  const std::string& release, uint32_t seed) {
  const Options& options = request.options;
  Arguments arguments;
  // Without a standard nvcc leaves GCC at its default, which has GNU's extensions.
  arguments.AddIf(options.standard != 17 || Has(options, kStrictStandard), "-std=c++",
                  options.standard);
  AddTargetMacros(request, target, arguments);
  AddReleaseMacros(release, arguments);
  arguments.AddIf(IsForLinking(request), "-D__CUDACC_RDC__");
  arguments.AddIf(Has(options, kExtendedLambda), "-D__CUDACC_EXTENDED_LAMBDA__");
  arguments.AddIf(Has(options, kRelaxedConstexpr), "-D__CUDACC_RELAXED_CONSTEXPR__");
  arguments.AddFromTable(options, Stage::kPreprocess);
  for (absl::string_view option : options.nvcc) {
    if (absl::ConsumePrefix(&option, kHostOption)) arguments.Add(option);
  }
  for (const std::string& macro : options.defines) arguments.Add("-D", macro);
  for (const std::string& macro : options.undefines) arguments.Add("-U", macro);
  for (const std::string& folder : request.include_dirs) {
    // These would name a system root, or split the search path.
    const bool is_special = folder.starts_with('=') || folder.starts_with('$') || folder == "-";
    arguments.Add("-I", is_special ? "./" : "", folder);
  }

  Job job{.stage = Stage::kPreprocess,
          .arguments = arguments.Take(),
          .headers = request.headers,
          .traits = {.include_dirs = request.include_dirs}};
  std::string path = source.path;
  std::string text = CleanText(source.path, *source.content).value_or(*source.content);
  // GCC warns of a #pragma once in its main file, so a header is included from one.
  if (LowerCaseExtension(path) == ".cuh" && !absl::StrContains(path, '"')) {
    job.headers.insert(std::ranges::lower_bound(job.headers, path, {}, &File::path), source);
    text = absl::StrCat("#include \"", BaseName(path), "\"\n");
    path += ".main";
  }
  for (size_t i = 0; i < request.names.size(); ++i) {
    absl::StrAppend(&text, "\n\n#line 1 \"__nv_name_map\"\n__device__ const void* ",
                    NameVariable(seed, i), " = (const void*)(", request.names[i], ");");
  }
  job.inputs = {File::FromContent(path, std::move(text))};
  return job;
}

Job CiccJob(const Request& request, const File& source, std::string preprocessed,
            const Target& target, Dialect dialect, uint32_t seed) {
  const Options& options = request.options;
  const FloatMode mode(options);
  Arguments arguments;
  arguments.Add("--c++", options.standard);
  if (IsForLinking(request)) {
    arguments.Add("--device-c");
  } else {
    arguments.Add(Has(options, kSharedTemplateStubs) ? "--host-stub-linkage-explicit"
                                                     : "--static-host-stub");
  }
  arguments.AddEach(
      "--device-hidden-visibility --display_error_number --allow_managed -m64 --no-version-ident "
      "-tused");
  arguments.AddEach(absl::StrCat("--frandom-seed ", seed, " -arch ", target.PtxName()));
  for (const char* option : {"--orig_src_file_name", "--orig_src_path_name"}) {
    arguments.Add(option);
    arguments.Add(source.path);
  }
  if (options.host == kArmHost) {
    arguments.AddEach("--unsigned_chars --unsigned_wchar_t");
    arguments.AddIf(!kRunsOnArm, "--arm_cross_compiler");
  } else {
    arguments.AddIf(kRunsOnArm, "--signed_chars");
  }
  arguments.AddIf(Has(options, kExtendedLambda), "--extended-lambda");
  arguments.AddIf(Has(options, kRelaxedConstexpr), "--relaxed_constexpr");
  arguments.AddFromTable(options, Stage::kCicc);
  for (const uint32_t number : options.error_diagnostics) arguments.Add("--diag_error=", number);
  for (const uint32_t number : options.suppressed_diagnostics)
    arguments.Add("--diag_suppress=", number);
  for (const int number : kHostCallWarnings)
    arguments.AddIf(dialect != Dialect::kNvccs, "--diag_error=", number);

  arguments.Add("-ftz=", mode.flush_to_zero);
  arguments.Add("-prec_div=", mode.precise_division);
  arguments.Add("-prec_sqrt=", mode.precise_sqrt);
  arguments.Add("-fmad=", mode.fused_multiply_add);
  if (options.fast_math) arguments.AddEach("-fast-math --gen_div_approx_ftz");
  // cicc drops the argument that follows this one. To give nvcc's code, that must be the one which
  // nvcc puts there: the next option if it is set, and else -m64.
  arguments.AddIf(options.extra_vectorization, "-extra-device-vectorization");
  arguments.AddIf(options.restrict_pointers, "-kernel-params-are-restrict");
  arguments.AddIf(options.extra_vectorization && !options.restrict_pointers, "-m64");
  if (options.max_registers != 0)
    arguments.AddEach(absl::StrCat("-maxreg ", options.max_registers));
  if (options.debug) arguments.AddEach("--debug_mode -g -O0");
  arguments.AddIf(options.line_info && !options.debug, "-generate-line-info");
  arguments.AddIf(request.emit == Format::kLtoIr, "-lto");
  return {.stage = Stage::kCicc,
          .arguments = arguments.Take(),
          .inputs = {File::FromContent("preprocessed.ii", std::move(preprocessed))},
          .named_outputs = {kStubsOutput}};
}

// The symbol of each of the request's names, from the variables in which PreprocessJob put their
// addresses. Takes those out of `ptx`, unless debug info refers to them.
std::vector<std::string> TakeNamedSymbols(const Request& request, uint32_t seed, std::string& ptx) {
  std::vector<std::string> symbols;
  for (size_t i = 0; i < request.names.size(); ++i) {
    const std::string start = NameVariable(seed, i) + " = ";
    const size_t at = ptx.find(start);
    symbols.emplace_back();
    if (at == std::string::npos) continue;
    const size_t end = ptx.find(';', at);
    symbols.back() = ptx.substr(at + start.size(), end - at - start.size());
    const size_t line = ptx.rfind('\n', at);
    if (!request.options.debug) ptx.erase(line, end + 1 - line);
  }
  return symbols;
}

// The stub of the kernel whose C++ symbol is _ZNAME is called __device_stub__ZNAME.
std::set<std::string> SymbolsInStubs(absl::string_view stubs) {
  constexpr absl::string_view kStart = "void __device_stub_";
  std::set<std::string> symbols;
  for (size_t at = stubs.find(kStart); at != absl::string_view::npos; at = stubs.find(kStart, at)) {
    at += kStart.size();
    symbols.emplace(stubs.substr(at, stubs.find('(', at) - at));
  }
  return symbols;
}

// cicc names each kernel's host stub after the kernel's C++ symbol, also where it is extern "C".
std::map<std::string, std::string> SignaturesOf(const std::string& stubs, const std::string& ptx) {
  std::set<std::string> symbols;
  for (KernelInfo& kernel : ReadPtx(ptx).value_or(PtxInfo()).kernels)
    symbols.insert(std::move(kernel.symbol));
  std::map<std::string, std::string> signatures;
  for (const std::string& stub : SymbolsInStubs(stubs)) {
    if (symbols.contains(stub)) continue;
    const std::string qualified = KernelNameOf(stub);
    const std::string name = qualified.substr(qualified.rfind(':') + 1);
    if (symbols.contains(name)) signatures[name] = stub;
  }
  return signatures;
}

}  // namespace

absl::StatusOr<CudaCode> CompileWithNvcc(const Request& given, const File& source,
                                         const Target& target, StageRunner& runner,
                                         Dialect dialect) {
  Request request = given;
  // To NVRTC a constexpr function is a device function too.
  if (dialect == Dialect::kNvrtcs) request.options.nvcc.emplace_back(kRelaxedConstexpr);
  const JobContext& context = runner.context();

  CUBINET_ASSIGN_OR_RETURN(const uint32_t name_seed, SeedOf(request, {}, context));
  const std::string& release = context.toolchain->id().version;
  CUBINET_ASSIGN_OR_RETURN(
      JobResult text,
      runner.Run(PreprocessJob(request, source, target, release, name_seed), source.path));
  if (dialect == Dialect::kNvrtcs) text.output = AllowNvrtcDialect(text.output);
  if (dialect != Dialect::kNvccs && UnsilenceHostCalls(text.output))
    request.options.suppressed_diagnostics.push_back(kPossibleHostCallWarning);

  CUBINET_ASSIGN_OR_RETURN(const uint32_t seed, SeedOf(request, text.headers_read, context));
  CUBINET_ASSIGN_OR_RETURN(
      JobResult compiled,
      runner.Run(CiccJob(request, source, std::move(text.output), target, dialect, seed),
                 source.path));
  CudaCode code{.content = std::move(compiled.output)};
  if (request.emit == Format::kLtoIr) return code;
  code.symbols = TakeNamedSymbols(request, name_seed, code.content);
  code.signatures = SignaturesOf(compiled.named_outputs[kStubsOutput], code.content);
  return code;
}

}  // namespace cubinet
