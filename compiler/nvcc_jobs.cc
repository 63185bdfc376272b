#include "compiler/nvcc_jobs.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "compiler/arguments.h"
#include "compiler/stage_jobs.h"
#include "proto/host.h"
#include "proto/nvcc_options.h"
#include "proto/option_table.h"

namespace cubinet {
namespace {

bool Has(const Options& options, const char* option) {
  return std::ranges::count(options.nvcc, option) != 0;
}

bool IsRelocatable(const Request& request) {
  return request.options.relocatable || request.emit == Format::kLtoIr;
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
  // With its own target alone, as NVRTC has it, a cubin is the same in every fatbin.
  std::set<int> listed = {number};
  for (const Target& each : request.options.verbatim ? request.targets.All() : std::set<Target>())
    listed.insert(each.number() * 10);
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

}  // namespace

Job PreprocessJob(const Request& request, const File& source, const Target& target,
                  const std::string& release) {
  const Options& options = request.options;
  Arguments arguments;
  // Without a standard nvcc leaves GCC at its default, which has GNU's extensions.
  arguments.AddIf(options.standard != 17 || Has(options, kStrictStandard), "-std=c++",
                  options.standard);
  AddTargetMacros(request, target, arguments);
  AddReleaseMacros(release, arguments);
  arguments.AddIf(IsRelocatable(request), "-D__CUDACC_RDC__");
  arguments.AddIf(options.trace, "-DCUBINET_TRACE=1");
  arguments.AddIf(options.debug, "-D__CUDACC_DEBUG__");
  arguments.AddIf(Has(options, kExtendedLambda), "-D__CUDACC_EXTENDED_LAMBDA__");
  arguments.AddIf(Has(options, kRelaxedConstexpr), "-D__CUDACC_RELAXED_CONSTEXPR__");
  arguments.AddIf(options.no_warnings, "-w");
  arguments.AddIf(options.warnings_as_errors, "-Werror");
  for (absl::string_view option : options.nvcc) {
    if (absl::ConsumePrefix(&option, kHostOption)) arguments.Add(option);
  }
  for (const std::string& macro : options.defines) arguments.Add("-D", macro);
  for (const std::string& macro : options.undefines) arguments.Add("-U", macro);
  // These would name a system root, or split the search path.
  for (const std::string& folder : request.include_dirs)
    arguments.Add("-I",
                  folder.starts_with('=') || folder.starts_with('$') || folder == "-" ? "./" : "",
                  folder);

  std::string text = CleanText(source.path, *source.content).value_or(*source.content);
  const uint32_t seed = Seed(request, source);
  for (size_t i = 0; i < request.names.size(); ++i) {
    absl::StrAppend(&text, "\n\n#line 1 \"__nv_name_map\"\n__device__ const void* ",
                    NameVariable(seed, i), " = (const void*)(", request.names[i], ");");
  }
  return {Stage::kPreprocess,
          arguments.Take(),
          {File::FromContent(source.path, std::move(text))},
          request.headers};
}

Job CiccJob(const Request& request, const File& source, std::string preprocessed,
            const Target& target) {
  const Options& options = request.options;
  const FloatMode mode(options);
  Arguments arguments;
  arguments.Add("--c++", options.standard);
  arguments.Add(IsRelocatable(request) ? "--device-c" : "--static-host-stub");
  arguments.AddEach(
      "--device-hidden-visibility --display_error_number --allow_managed -m64 --no-version-ident "
      "-tused");
  arguments.AddEach(
      absl::StrCat("--frandom-seed ", Seed(request, source), " -arch ", target.PtxName()));
  arguments.Add("--orig_src_file_name=", source.path);
  arguments.Add("--orig_src_path_name=", source.path);
  if (options.host == kArmHost)
    arguments.AddEach("--unsigned_chars --unsigned_wchar_t --arm_cross_compiler");
  arguments.AddIf(Has(options, kExtendedLambda), "--extended-lambda");
  arguments.AddIf(Has(options, kRelaxedConstexpr), "--relaxed_constexpr");
  arguments.AddIf(options.warnings_as_errors, "--promote_warnings");
  arguments.AddIf(options.no_warnings, "-w");
  for (const uint32_t number : options.error_diagnostics) arguments.Add("--diag_error=", number);
  for (const uint32_t number : options.suppressed_diagnostics)
    arguments.Add("--diag_suppress=", number);

  arguments.Add("-ftz=", mode.flush_to_zero);
  arguments.Add("-prec_div=", mode.precise_division);
  arguments.Add("-prec_sqrt=", mode.precise_sqrt);
  arguments.Add("-fmad=", mode.fused_multiply_add);
  if (options.fast_math) arguments.AddEach("-fast-math --gen_div_approx_ftz");
  arguments.AddIf(options.extra_vectorization, "-extra-device-vectorization");
  arguments.AddIf(options.restrict_pointers, "-kernel-params-are-restrict");
  if (options.max_registers != 0)
    arguments.AddEach(absl::StrCat("-maxreg ", options.max_registers));
  if (options.debug) arguments.AddEach("--debug_mode -g -O0");
  arguments.AddIf(options.line_info && !options.debug, "-generate-line-info");
  arguments.AddIf(request.emit == Format::kLtoIr, "-lto");
  return {Stage::kCicc,
          arguments.Take(),
          {File::FromContent("preprocessed.ii", std::move(preprocessed))}};
}

std::vector<std::string> TakeNamedSymbols(const Request& request, const File& source,
                                          std::string& ptx) {
  std::vector<std::string> symbols;
  const uint32_t seed = Seed(request, source);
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

}  // namespace cubinet
