#include <memory>

#include "client/cli/commands/commands.h"
#include "client/cli/task_arguments.h"
#include "core/types/format_table.h"

namespace cubinet {

void AddCompileCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("compile", "Compile CUDA C++, PTX, LLVM IR, MLIR or Tile IR");
  const auto arguments = std::make_shared<TaskArguments>();
  command.Option("FILE", "", arguments->task.sources.emplace_back(),
                 ListOfExtensions(InputFormats()) + "; - for stdin");
  arguments->AddCompileOptions(command);
  command.Examples(R"(
  cubinet compile saxpy.cu -t sm_90a                          writes saxpy.cubin
  cubinet compile saxpy.cu -t '8.0;9.0+PTX' -o saxpy.fatbin
  cubinet compile rms_norm.cu -t sm_90a --name 'rms_norm<float, 256, 4096>' --json
  cubinet compile gemm.cu -t sm_90a -I cutlass/include -D STAGES=3 --std c++20
  cubinet compile softplus.mlir -t sm_80 --emit ptx -o -)");
  command.Action([arguments] { return arguments->Run(); });
}

}  // namespace cubinet
