#include "client/cli/task_options.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

std::string MacroName(const std::string& macro) {
  return macro.substr(0, macro.find_first_of("=("));
}

}  // namespace

void TaskOptions::AddTargetOption(CommandLine& command, const std::string& help) {
  command.Option("-t,--target", "TARGETS", targets_, help);
}

void TaskOptions::AddInputOptions(CommandLine& command, const std::string& target_help) {
  AddTargetOption(command, target_help);
  command.Option("-x", "FORMAT", format_, "What the input is, if its extension does not say");
}

void TaskOptions::AddRuleOption(CommandLine& command) {
  command.Option("--expect", "RULE", rule_texts_,
                 "Fail unless, e.g., 'registers <= 128', 'spills == 0' or 'sass:STG*.128 >= 1'");
}

void TaskOptions::AddHostOption(CommandLine& command) {
  command.Option("--host", "TRIPLE", task.options.host,
                 "Where it will be launched: x86_64-linux-gnu or aarch64-linux-gnu (this machine)");
}

void TaskOptions::AddCudaOptions(CommandLine& command) {
  Options& options = task.options;
  command.Section("CUDA C++");
  command.Option(
      "--frontend", "NAME", options.frontend,
      "auto (default) gives what nvcc gives, through NVRTC where it can; or nvcc, or nvrtc");
  command.Option("--nvcc-option", "OPTION", options.nvcc,
                 "For nvcc's front end, e.g. --nvcc-option=--expt-relaxed-constexpr");
  command.Option("-I", "DIR", task.include_dirs, "Look for headers here");
  // A request applies all -U after all -D, but here the later one wins.
  const auto define = [&options](const std::string& macro) {
    std::erase(options.undefines, MacroName(macro));
    options.defines.push_back(macro);
  };
  const auto undefine = [&options](const std::string& name) {
    std::erase_if(options.defines,
                  [&](const std::string& macro) { return MacroName(macro) == name; });
    options.undefines.push_back(name);
  };
  command.OrderedOption("-D", "NAME[=VALUE]", define, "Define a macro");
  command.OrderedOption("-U", "NAME", undefine, "Undefine a macro");
  command.Option("--name", "EXPRESSION", task.names,
                 "Instantiate a kernel, e.g. 'scale<float, 8>'");
  command.Option("--std", "STANDARD", standard_, "c++11, c++14, c++17 or c++20 (c++17)");
  command.Flag("--restrict", options.restrict_pointers, "Treat kernels' pointers as __restrict__");
  command.Flag("--extra-device-vectorization", options.extra_vectorization, "Vectorise more");
  command.Option("--diag-suppress", "N", options.suppressed_diagnostics,
                 "Hide these warnings; a list takes commas");
  command.Option("--diag-error", "N", options.error_diagnostics, "Make these warnings errors");
  AddHostOption(command);
}

void TaskOptions::AddCodeOptions(CommandLine& command) {
  Options& options = task.options;
  command.Section("Code");
  command.Option("-O", "LEVEL", options.optimization, "0 to 3 (3)");
  command.Flag("--fast-math,--use_fast_math", options.fast_math,
               "Fast intrinsics, --ftz, and inexact division and square root");
  command.Flag("--ftz", options.flush_to_zero, "Flush denormals to zero");
  command.Flag("--prec-div", options.precise_division, "=false for inexact division");
  command.Flag("--prec-sqrt", options.precise_sqrt, "=false for an inexact square root");
  command.Flag("--fmad", options.fused_multiply_add, "=false never to fuse a multiply and an add");
  command.Option("--max-registers,--maxrregcount", "N", options.max_registers, "For each thread");
  command.Option("--dynamic-shared", "BYTES", options.dynamic_shared_bytes,
                 "The dynamic shared memory that a launch gets by default");
  command.Flag("--lineinfo", options.line_info, "Line numbers for profilers");
  command.Flag("-G,--debug", options.debug, "Debug info, and no optimisation");
  command.Option("--ptxas-option,--ptxas-options", "OPTION", options.ptxas,
                 "Tuning, e.g. --ptxas-option=--register-usage-level=10");
  command.Flag("-w,--no-warnings", options.no_warnings, "Hide warnings");
  command.Flag("--Werror", options.warnings_as_errors, "Make warnings errors");
  if (task.link) return;
  command.Flag("--trace", options.trace, "Keep the marks and ranges, for `cubinet trace`");
  command.Section("MLIR");
  command.Flag("--merge-branch-smem", options.merge_branch_smem,
               "Let branches that exclude each other share their workgroup memory");
  command.Flag("--bare-pointers", options.bare_pointers, "Pass each memref as one pointer");
}

absl::Status TaskOptions::Resolve() {
  task.targets = absl::StrJoin(targets_, ",");
  if (!targets_.empty()) CUBINET_RETURN_IF_ERROR(TargetList::Parse(task.targets).status());
  if (!task.options.host.empty()) CUBINET_RETURN_IF_ERROR(ParseHost(task.options.host).status());
  if (!format_.empty()) {
    CUBINET_ASSIGN_OR_RETURN(task.format, ParseFormat(format_));
  }
  const std::string standard = absl::AsciiStrToLower(standard_);
  if (!absl::SimpleAtoi(absl::StripPrefix(standard, "c++"), &task.options.standard)) {
    return Rejected("--std ", standard_, " is not c++11, c++14, c++17 or c++20");
  }
  for (const std::string& text : rule_texts_) {
    CUBINET_ASSIGN_OR_RETURN(Rule rule, Rule::Parse(text));
    rules.push_back(std::move(rule));
  }
  return absl::OkStatus();
}

}  // namespace cubinet
