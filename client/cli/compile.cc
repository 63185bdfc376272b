#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "client/cli/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"

namespace cubinet {
namespace {

struct CompileArguments : TaskArguments {
  std::string source;
  std::string standard = "17";
};

}  // namespace

void AddCompileCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("compile", "Compile CUDA C++, PTX, LLVM IR or MLIR");
  const auto arguments = std::make_shared<CompileArguments>();
  Task& task = arguments->task;
  Options& options = task.options;
  command.Option("FILE", "", arguments->source,
                 ".cu, .ptx, .ll, .bc, .llir, .mlir, .mlirbc, .ltoir or .cubin; - for stdin");
  arguments->AddOutputOptions(command);
  command.Flag("--relocatable,--rdc", options.relocatable, "Make code for `cubinet link`");

  command.Section("CUDA C++");
  command.Option("-I", "DIR", task.include_dirs, "Look for headers here");
  command.Option("-D", "NAME[=VALUE]", options.defines, "Define a macro");
  command.Option("-U", "NAME", options.undefines, "Undefine a macro");
  command.Option("--name", "EXPRESSION", task.names,
                 "Instantiate a kernel, e.g. 'scale<float, 8>'");
  command.Option("--std", "STANDARD", arguments->standard, "c++11, c++14, c++17 or c++20 (c++17)");
  command.Flag("--restrict", options.restrict_pointers, "Treat kernels' pointers as __restrict__");
  command.Flag("--extra-device-vectorization", options.extra_vectorization, "Vectorise more");
  command.Option("--diag-suppress", "N,...", options.suppressed_diagnostics, "Hide these warnings");
  command.Option("--diag-error", "N,...", options.error_diagnostics, "Make these warnings errors");
  command.Option("--host", "TRIPLE", options.host,
                 "Where it will be launched: x86_64-linux-gnu or aarch64-linux-gnu (this machine)");
  arguments->AddCodeOptions(command);

  command.Examples(R"(
  cubinet compile saxpy.cu -t sm_90a                          writes saxpy.cubin
  cubinet compile saxpy.cu -t '8.0;9.0+PTX' -o saxpy.fatbin
  cubinet compile rms_norm.cu -t sm_90a --name 'rms_norm<float, 256, 4096>' --json
  cubinet compile gemm.cu -t sm_90a -I cutlass/include -D STAGES=3 --std c++20
  cubinet compile softplus.mlir -t sm_80 --emit ptx -o -)");
  command.Action([arguments] {
    const std::string standard = absl::AsciiStrToLower(arguments->standard);
    if (!absl::SimpleAtoi(absl::StripPrefix(standard, "c++"), &arguments->task.options.standard)) {
      return FailUsage("--std " + arguments->standard + " is not c++11, c++14, c++17 or c++20");
    }
    arguments->task.sources = {arguments->source};
    return arguments->Run();
  });
}

}  // namespace cubinet
