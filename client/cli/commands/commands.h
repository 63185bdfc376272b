#pragma once

// Each adds one subcommand, and is in the file of that name.

#include "core/command_line/command_line.h"

namespace cubinet {

void AddCompileCommand(CommandLine& program);
void AddLinkCommand(CommandLine& program);
void AddReplayCommand(CommandLine& program);
void AddInspectCommand(CommandLine& program);
void AddBuildCommand(CommandLine& program);
void AddListCommand(CommandLine& program);
void AddCheckCommand(CommandLine& program);
void AddSplitCommand(CommandLine& program);
void AddMergeCommand(CommandLine& program);
void AddUnpackCommand(CommandLine& program);
void AddPrefetchCommand(CommandLine& program);
void AddExportCommand(CommandLine& program);
void AddRunCommand(CommandLine& program);
void AddBenchCommand(CommandLine& program);
void AddTraceCommand(CommandLine& program);
void AddDiffCommand(CommandLine& program);
void AddBisectCommand(CommandLine& program);
void AddExplainCommand(CommandLine& program);
void AddVerifyCommand(CommandLine& program);
void AddKeygenCommand(CommandLine& program);
void AddSignCommand(CommandLine& program);
void AddMirrorCommand(CommandLine& program);
void AddPinCommand(CommandLine& program);
void AddToolchainCommand(CommandLine& program);
void AddStatsCommand(CommandLine& program);
void AddTokenCommand(CommandLine& program);
void AddScrubCommand(CommandLine& program);
void AddBackupCommand(CommandLine& program);
void AddDoctorCommand(CommandLine& program);
void AddStopCommand(CommandLine& program);
void AddExecCommand(CommandLine& program);
void AddEntryCommand(CommandLine& program);
void AddShareCommand(CommandLine& program);
void AddReportCommand(CommandLine& program);

// `cubinet explain nvcc ARGS...`, in explain.cc. Returns the exit status.
int ExplainNvcc(const std::string& path, const std::vector<std::string>& words, bool json);

}  // namespace cubinet
