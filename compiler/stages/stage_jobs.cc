#include "compiler/stages/stage_jobs.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "compiler/stages/arguments.h"
#include "compiler/stages/lto_options.h"
#include "core/request/normalize.h"
#include "core/request/option_table.h"

namespace cubinet {
namespace {

const char* Word(bool value) { return value ? "true" : "false"; }

// ptxas records its arguments in the cubin, so one that changes nothing is left out.
std::vector<std::string> AssemblerTuning(const Options& options) {
  Arguments arguments;
  arguments.AddIf(options.optimization != 3, "-O", options.optimization);
  arguments.AddIf(options.max_registers != 0, "--maxrregcount=", options.max_registers);
  arguments.AddIf(!FloatMode(options).fused_multiply_add, "--fmad=false");
  for (const std::string& option : options.ptxas) arguments.Add(option);
  return arguments.Take();
}

std::vector<std::string> LlvmArguments(const Request& request, const Target& target,
                                       int ptx_version, Format emit) {
  const Options& options = request.options;
  const FloatMode mode(options);
  Arguments arguments;
  arguments.Add("target=", target.Name());
  arguments.Add("ptx=", ptx_version);
  arguments.Add("emit=", FormatName(emit));
  arguments.Add("opt=", options.debug ? 0 : options.optimization);
  arguments.AddIf(options.fast_math, "fast-math");
  arguments.AddIf(mode.flush_to_zero, "ftz");
  arguments.AddIf(!mode.precise_division, "approximate-division");
  arguments.AddIf(!mode.precise_sqrt, "approximate-sqrt");
  arguments.AddIf(options.fused_multiply_add == true, "fma");
  arguments.AddIf(!mode.fused_multiply_add, "no-fma");
  arguments.AddIf(options.line_info, "line-info");
  arguments.AddIf(options.debug, "debug");
  return arguments.Take();
}

}  // namespace

Job MlirJob(const Request& request, const File& source, const Target& target, int ptx_version) {
  const Format emit = request.emit == Format::kMlir ? Format::kMlir : Format::kLlvm;
  Job job{Stage::kMlir, LlvmArguments(request, target, ptx_version, emit), {source}};
  if (request.options.merge_branch_smem) job.arguments.emplace_back("merge-branch-smem");
  if (request.options.bare_pointers) job.arguments.emplace_back("bare-pointers");
  if (request.options.trace) job.arguments.emplace_back("trace");
  return job;
}

Job LlvmJob(const Request& request, const File& source, const File& libdevice, const Target& target,
            int ptx_version) {
  const Format emit = request.emit == Format::kLlvm ? Format::kLlvm : Format::kPtx;
  return {Stage::kLlvm, LlvmArguments(request, target, ptx_version, emit), {source, libdevice}};
}

Job PtxasJob(const Options& options, std::string ptx, const Target& target) {
  Options tuning = options;
  if (options.verbatim) tuning = {.ptxas = options.ptxas};
  Arguments arguments;
  arguments.AddIf(!options.verbatim, "-v");
  arguments.Add("--gpu-name=", target.Name());
  arguments.AddIf(tuning.relocatable, "--compile-only");
  arguments.AddIf(tuning.line_info && !tuning.debug, "-lineinfo");
  if (tuning.debug) {
    for (const char* option : {"-g", "--dont-merge-basicblocks", "--return-at-end"}) {
      arguments.AddIf(std::ranges::count(tuning.ptxas, option) == 0, option);
    }
  }
  for (const std::string& option : AssemblerTuning(tuning)) arguments.Add(option);
  return {Stage::kPtxas, arguments.Take(), {File::FromContent("input.ptx", std::move(ptx))}};
}

Job CheckPtxJob(const Options& options, std::string ptx, const Target& target) {
  Job job = PtxasJob(options, std::move(ptx), target);
  std::ranges::replace(job.arguments, "--gpu-name=" + target.Name(),
                       "--gpu-name=" + target.PtxName());
  job.only_checks = true;
  return job;
}

Job JitLinkJob(const Options& options, std::vector<File> inputs, const Target& target) {
  Arguments arguments;
  arguments.Add("-arch=", target.Name());
  arguments.Add("-no-cache");
  if (LinksLtoIr(inputs, target)) {
    arguments.Add("-lto");
    const FloatMode mode(options);
    arguments.AddIf(mode.flush_to_zero, "-ftz=1");
    arguments.AddIf(!mode.precise_division, "-prec-div=0");
    arguments.AddIf(!mode.precise_sqrt, "-prec-sqrt=0");
    arguments.AddIf(!mode.fused_multiply_add, "-fma=0");
  }
  arguments.AddIf(options.debug, "-g");
  arguments.AddIf(options.line_info && !options.debug, "-lineinfo");
  arguments.Add("-Xptxas=-v");
  arguments.Add("-verbose");
  for (const std::string& option : AssemblerTuning(options)) arguments.Add("-Xptxas=", option);
  return {Stage::kJitLink, arguments.Take(), std::move(inputs)};
}

Job DisassembleJob(const Options& options, std::string cubin) {
  Arguments arguments;
  arguments.Add("--print-code");
  arguments.AddIf(options.line_info || options.debug, "--print-line-info");
  return {
      Stage::kDisassemble, arguments.Take(), {File::FromContent("input.cubin", std::move(cubin))}};
}

Job FatbinJob(const Options& options, std::vector<File> entries) {
  Arguments arguments;
  arguments.Add("-64");
  // For PTX in the fatbin, these are the options of the driver's ptxas.
  if (options.verbatim) {
    std::vector<std::string> tuning = options.ptxas;
    std::erase(tuning, "--machine=64");
    arguments.Add("--cmdline=", absl::StrJoin(tuning, " "));
    return {Stage::kFatbin, arguments.Take(), std::move(entries)};
  }
  arguments.Add("-compress=", Word(options.compress));
  arguments.AddIf(options.compress, "-compress-all");
  return {Stage::kFatbin, arguments.Take(), std::move(entries)};
}

std::vector<absl::string_view> OptionsWithoutEffect(const Request& request) {
  const Options& options = request.options;
  const bool lto = request.emit == Format::kLtoIr;
  const bool assembles = request.emit == Format::kCubin || request.emit == Format::kSass ||
                         (request.emit == Format::kFatbin && !request.targets.cubins.empty());
  const bool generates =
      !request.link || std::ranges::any_of(request.sources, [](const File& file) {
        return file.format == Format::kLtoIr || file.format == Format::kFatbin;
      });
  std::vector<absl::string_view> flags;
  if (options.verbatim) return flags;
  if (!assembles && !lto && options.max_registers != 0) flags.emplace_back("--max-registers");
  if (!assembles && !options.ptxas.empty()) flags.emplace_back("--ptxas-option");
  if (!assembles && options.optimization != 3 && !UsesLlvm(request)) flags.emplace_back("-O");
  if (generates) return flags;
  if (options.fast_math) flags.emplace_back("--fast-math");
  if (options.flush_to_zero) flags.emplace_back("--ftz");
  if (options.precise_division) flags.emplace_back("--prec-div");
  if (options.precise_sqrt) flags.emplace_back("--prec-sqrt");
  return flags;
}

}  // namespace cubinet
