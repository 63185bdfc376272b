#pragma once

// Each adds one subcommand, and is in the file of that name.

#include "base/command_line.h"

namespace cubinet {

void AddCompileCommand(CommandLine& program);
void AddLinkCommand(CommandLine& program);
void AddReplayCommand(CommandLine& program);
void AddInspectCommand(CommandLine& program);
void AddToolchainCommand(CommandLine& program);
void AddStatsCommand(CommandLine& program);
void AddDoctorCommand(CommandLine& program);
void AddStopCommand(CommandLine& program);

}  // namespace cubinet
