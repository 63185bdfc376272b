#include <memory>

#include "client/cli/commands/commands.h"
#include "client/cli/task_arguments.h"
#include "core/types/format_table.h"

namespace cubinet {

void AddLinkCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("link", "Link LTO-IR, relocatable cubins and PTX");
  const auto arguments = std::make_shared<TaskArguments>();
  arguments->task.link = true;
  command.Option("FILE", "", arguments->task.sources, ListOfExtensions(LinkableFormats()));
  arguments->AddLinkOptions(command);
  command.Examples(R"(
  cubinet compile kernel.cu -t sm_90a --emit ltoir
  cubinet compile library.cu -t sm_90a --emit ltoir
  cubinet link kernel.ltoir library.ltoir -t sm_90a -o kernel.cubin)");
  command.Action([arguments] { return arguments->Run(); });
}

}  // namespace cubinet
