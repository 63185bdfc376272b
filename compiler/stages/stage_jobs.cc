#include "compiler/stages/stage_jobs.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "compiler/job/code_settings.h"
#include "compiler/stages/arguments.h"
#include "compiler/stages/lto_options.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "core/request/option_table.h"
#include "core/request/policy.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

// ptxas records its arguments in the cubin, so one that changes nothing is left out.
std::vector<std::string> AssemblerTuning(const Options& options) {
  Arguments arguments;
  arguments.AddIf(options.optimization != 3, "-O", options.optimization);
  arguments.AddIf(options.max_registers != 0, "--maxrregcount=", options.max_registers);
  arguments.AddIf(!FloatMode(options).fused_multiply_add, "--fmad=false");
  arguments.AddFromTable(options, Stage::kPtxas);
  for (const std::string& option : options.ptxas) arguments.Add(option);
  return arguments.Take();
}

// `gpu_name` is a real architecture, or a virtual one for a check.
Job PtxasJob(const Options& options, std::string ptx, const std::string& gpu_name) {
  const bool is_ours = Policy::Of(options).chooses_arguments;
  const Options tuning = is_ours ? options : Options{.ptxas = options.ptxas};
  Arguments arguments;
  // Only its log tells how much each kernel spills.
  arguments.AddIf(is_ours, "-v");
  arguments.Add("--gpu-name=", gpu_name);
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

Job TileirasJob(const StepInput& input) {
  const Options& options = input.request.options;
  Arguments arguments;
  arguments.Add("--gpu-name=sm_", input.target.number());
  arguments.Add("--opt-level=", options.debug ? 0 : options.optimization);
  arguments.AddIf(options.debug, "--device-debug");
  arguments.AddIf(options.line_info && !options.debug, "--lineinfo");
  arguments.Add("--host-arch=", options.host == kArmHost ? "aarch64" : "x86_64");
  arguments.Add("--host-os=linux");
  File bytecode = input.code;
  bytecode.path = "input.tileirbc";
  return {Stage::kTileiras, arguments.Take(), {std::move(bytecode)}};
}

Job LlvmWorkerJob(const Step& step, const StepInput& input) {
  const Options& options = input.request.options;
  const FloatMode mode(options);
  const CodeSettings settings{
      .target = input.target,
      .ptx_version = input.toolchain.ptx_version(),
      .emit = step.output,
      .optimization = options.debug ? 0 : static_cast<int>(options.optimization),
      .fast_math = options.fast_math,
      .flush_to_zero = mode.flush_to_zero,
      .approximate_division = !mode.precise_division,
      .approximate_sqrt = !mode.precise_sqrt,
      .fma = options.fused_multiply_add == true,
      .no_fma = !mode.fused_multiply_add,
      .line_info = options.line_info,
      .debug = options.debug};
  Arguments arguments;
  for (const std::string& argument : settings.ToArguments()) arguments.Add(argument);
  arguments.AddFromTable(options, step.stage);
  return {step.stage, arguments.Take(), {input.code}};
}

absl::StatusOr<Job> LlvmJob(const Step& step, const StepInput& input) {
  CUBINET_ASSIGN_OR_RETURN(std::string libdevice, input.toolchain.Read(kLibdeviceFile));
  Job job = LlvmWorkerJob(step, input);
  job.inputs.push_back(File::FromContent("libdevice.bc", std::move(libdevice)));
  return job;
}

Job DisassembleJob(const Options& options, std::string cubin) {
  Arguments arguments;
  arguments.Add("--print-code");
  arguments.AddIf(options.line_info || options.debug, "--print-line-info");
  arguments.AddFromTable(options, Stage::kDisassemble);
  return {
      Stage::kDisassemble, arguments.Take(), {File::FromContent("input.cubin", std::move(cubin))}};
}

}  // namespace

absl::StatusOr<Job> JobFor(const Step& step, const StepInput& input) {
  const Options& options = input.request.options;
  // Without a default, the compiler points here when a stage is added.
  switch (step.stage) {
    case Stage::kMlir:
      return LlvmWorkerJob(step, input);
    case Stage::kLlvm:
      return LlvmJob(step, input);
    case Stage::kPtxas:
      return PtxasJob(options, *input.code.content, input.target.Name());
    case Stage::kDisassemble:
      return DisassembleJob(options, *input.code.content);
    case Stage::kTileiras:
      return TileirasJob(input);
    case Stage::kStockNvrtc:
    case Stage::kNvrtc:
    case Stage::kPreprocess:
    case Stage::kCicc:
    case Stage::kJitLink:
    case Stage::kFatbin:
      break;
  }
  return absl::InternalError(absl::StrCat(StageName(step.stage), " is no step of one file"));
}

Job CheckPtxJob(const Options& options, std::string ptx, const Target& target) {
  Job job = PtxasJob(options, std::move(ptx), target.PtxName());
  job.traits.only_checks = true;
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
  arguments.AddFromTable(options, Stage::kJitLink);
  arguments.Add("-Xptxas=-v");
  arguments.Add("-verbose");
  for (const std::string& option : AssemblerTuning(options)) arguments.Add("-Xptxas=", option);
  return {Stage::kJitLink, arguments.Take(), std::move(inputs)};
}

Job FatbinJob(const Options& options, std::vector<File> entries) {
  const bool as_nvcc = !Policy::Of(options).chooses_arguments;
  Arguments arguments;
  arguments.Add("-64");
  if (as_nvcc) {
    // For PTX in the fatbin, these are the options of the driver's ptxas.
    std::vector<std::string> tuning = options.ptxas;
    std::erase(tuning, "--machine=64");
    arguments.Add("--cmdline=", absl::StrJoin(tuning, " "));
  } else {
    arguments.Add("-compress=", options.compress ? "true" : "false");
    arguments.AddIf(options.compress, "-compress-all");
    arguments.AddFromTable(options, Stage::kFatbin);
  }
  return {.stage = Stage::kFatbin,
          .arguments = arguments.Take(),
          .inputs = std::move(entries),
          .traits = {.via_fatbinary = as_nvcc}};
}

std::vector<absl::string_view> OptionsWithoutEffect(const Request& request) {
  if (!Policy::Of(request.options).chooses_arguments) return {};
  const bool assembles = request.emit == Format::kCubin || request.emit == Format::kSass ||
                         (request.emit == Format::kFatbin && !request.targets.cubins.empty());
  const bool generates =
      !request.link || std::ranges::any_of(request.sources, [](const File& file) {
        return file.format == Format::kLtoIr || file.format == Format::kFatbin;
      });

  std::vector<OptionMember> idle;
  if (!assembles) {
    // LTO-IR carries the limit to its linker, and LLVM has levels of its own.
    if (request.emit != Format::kLtoIr) idle.emplace_back(&Options::max_registers);
    idle.emplace_back(&Options::ptxas);
    if (!UsesLlvm(request)) idle.emplace_back(&Options::optimization);
  }
  if (!generates) {
    idle.insert(idle.end(), {&Options::fast_math, &Options::flush_to_zero,
                             &Options::precise_division, &Options::precise_sqrt});
  }
  std::vector<absl::string_view> flags;
  for (const OptionMember& member : idle) {
    if (RowOf(member).IsSetIn(request.options)) flags.push_back(RowOf(member).flag);
  }
  return flags;
}

}  // namespace cubinet
