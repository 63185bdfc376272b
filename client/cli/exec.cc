#include <unistd.h>

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "client/cli/commands.h"
#include "client/cli/report.h"
#include "client/cli/stand_in/local_tool.h"
#include "client/cli/task_arguments.h"

namespace cubinet {
namespace {

struct Hook {
  const char* variable;
  // Below the folder of links. local_tool.cc reads the framework from it.
  const char* link;
  // Gets what the variable held, since that is the tool which is replaced.
  const char* replaced;
};

constexpr auto kHooks = std::to_array<Hook>({
    {"TRITON_PTXAS_PATH", "triton/ptxas", "CUBINET_PTXAS"},
    {"TRITON_PTXAS_BLACKWELL_PATH", "triton/ptxas-blackwell", "CUBINET_PTXAS_BLACKWELL"},
    {"DG_JIT_NVCC_COMPILER", "bin/nvcc", "CUBINET_NVCC"},
});
constexpr const char* kXlaFlag = "--xla_gpu_cuda_data_dir=";

absl::Status Link(const std::string& program, const std::string& path) {
  CUBINET_RETURN_IF_ERROR(CreateDirectories(ParentOf(path)));
  return symlink(program.c_str(), path.c_str()) == 0 || errno == EEXIST
             ? absl::OkStatus()
             : SystemError("create " + path);
}

absl::Status SetVariables() {
  CUBINET_ASSIGN_OR_RETURN(const std::string program, RealPath("/proc/self/exe"));
  // Several installations may share the cache.
  const std::string folder =
      JoinPath(DefaultCacheDirectory(), "links/" + Digest::Of(program).Hex().substr(0, 12));
  for (const Hook& hook : kHooks) {
    const std::string link = JoinPath(folder, hook.link);
    CUBINET_RETURN_IF_ERROR(Link(program, link));
    const std::string before = Variable(hook.variable);
    if (!before.empty() && !IsStandIn(before))
      setenv(hook.replaced, before.c_str(), /*overwrite=*/0);
    setenv(hook.variable, link.c_str(), 1);
  }
  CUBINET_RETURN_IF_ERROR(Link(program, JoinPath(folder, "xla/bin/ptxas")));
  const std::string flags = Variable("XLA_FLAGS");
  // A user's own folder also says where libdevice is, and so must stay.
  if (absl::StrContains(flags, kXlaFlag) || absl::StrContains(folder, '\''))
    return absl::OkStatus();
  if (!flags.empty() && !absl::StartsWith(absl::StripLeadingAsciiWhitespace(flags), "-"))
    return absl::OkStatus();
  setenv("XLA_FLAGS", absl::StrCat(kXlaFlag, "'", folder, "/xla' ", flags).c_str(), 1);
  return absl::OkStatus();
}

}  // namespace

void AddExecCommand(CommandLine& program) {
  // main() takes these before any parsing.
  program.Subcommand("ptxas", "Stand in for ptxas, with its command line");
  program.Subcommand("nvcc", "Stand in for nvcc -cubin, -ptx and -fatbin");

  CommandLine command = program.Subcommand(
      "exec", "Run a program whose Triton, Inductor, XLA or DeepGEMM uses the stand-ins");
  const auto words = std::make_shared<std::vector<std::string>>();
  command.Option("COMMAND", "", *words, "With its arguments, after --");
  command.Examples(R"(
  cubinet exec -- python train.py
  cubinet stats                        counts the calls that ran a local tool, and says why)");
  command.Action([words] {
    if (const auto settings = ServerArguments().Settings(); !settings.ok())
      return FailUsage(settings.status().message());
    if (const absl::Status status = SetVariables(); !status.ok()) return Fail(status);
    execvp(words->front().c_str(), CStrings(*words).data());
    return FailUsage(SystemError("run " + words->front()).message());
  });
}

}  // namespace cubinet
