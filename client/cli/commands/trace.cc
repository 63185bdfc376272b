#include <iostream>
#include <memory>

#include "client/cli/commands/commands.h"
#include "client/cli/launch_options.h"
#include "client/cli/report.h"
#include "client/measure/trace_file.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

struct TraceArguments {
  LaunchOptions launch;
  std::string kernel;
  std::string output = "trace.json";
  uint32_t capacity = 1 << 20;
};

absl::Status Trace(const TraceArguments& arguments) {
  CUBINET_ASSIGN_OR_RETURN(auto prepared,
                           arguments.launch.Prepare(arguments.launch.file, arguments.kernel));
  CUBINET_RETURN_IF_ERROR(
      FromRuntime(runtime::Status(cubinet_trace_start(prepared.kernel.get(), arguments.capacity))));
  CUBINET_RETURN_IF_ERROR(prepared.arguments.Run(prepared.kernel, arguments.launch.config));
  TraceFile file;
  uint64_t dropped = 0;
  const auto add = [](void* to, const cubinet_trace_event* event) {
    static_cast<TraceFile*>(to)->Add(*event);
  };
  CUBINET_RETURN_IF_ERROR(FromRuntime(
      runtime::Status(cubinet_trace_collect(prepared.kernel.get(), add, &file, &dropped))));
  CUBINET_RETURN_IF_ERROR(ReplaceFile(arguments.output, file.Json(dropped)));
  std::cout << file.Summary();
  if (dropped != 0) {
    std::cerr << absl::StrCat("cubinet: warning: ", Count(dropped, "event"),
                              " found no room; --capacity ", arguments.capacity + dropped,
                              " would hold all\n");
  }
  return absl::OkStatus();
}

}  // namespace

void AddTraceCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("trace", "Launch a kernel, and write what each warp did for Perfetto");
  const auto arguments = std::make_shared<TraceArguments>();
  command.Option("--kernel", "ID", arguments->kernel, "Needed if there are several");
  command.NonEmptyOption("-o,--output", "FILE", arguments->output, "(trace.json)");
  command.Option("--capacity", "EVENTS", arguments->capacity,
                 "Later ones are only counted (1048576)");
  arguments->launch.AddTo(command, R"(
  cubinet compile pipeline.cu -t sm_90a --trace
  cubinet trace pipeline.cubin --grid 132 --block 160 rand:f32:132x65536 out:f32:132x128 64 -o trace.json)");
  command.Action([arguments]() -> int {
    absl::Status status = arguments->launch.Resolve(arguments->output);
    if (!status.ok()) return FailUsage(status.message());
    status = Trace(*arguments);
    return status.ok() ? kExitDone : Fail(status);
  });
}

}  // namespace cubinet
