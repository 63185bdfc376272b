#include <iostream>
#include <memory>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/rpc/retrying_stub.h"
#include "client/runtime/gpu.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/toolchain/registry.h"

namespace cubinet {
namespace {

// A finding's text, or what is wrong along with the remedy.
using Finding = absl::StatusOr<std::string>;

// Whether all is well. `without` is what an optional part's absence costs.
bool Show(absl::string_view part, const Finding& finding, absl::string_view without = "") {
  const char* failure = without.empty() ? "FAIL" : "note";
  std::cout << absl::StrFormat(
      "%-6s%-11s%s\n", finding.ok() ? "ok" : failure, part,
      finding.ok() ? *finding : absl::StrCat(without, finding.status().message()));
  return finding.ok() || !without.empty();
}

Finding CheckCache(const std::string& directory) {
  const std::string probe = JoinPath(directory, ".cubinet-probe");
  absl::Status status = CreateDirectories(directory);
  if (status.ok()) status = ReplaceOwnFile(probe, "probe");
  RemoveTree(probe);
  if (status.ok()) return directory;
  return Rejected(status.message(), "; point CUBINET_CACHE_DIR at a writable folder");
}

Finding CheckServer(const ClientSettings& settings, const absl::StatusOr<Catalog>& catalog) {
  if (catalog.ok()) {
    return absl::StrCat(settings.server.empty() ? "per-user" : settings.server, ", version ",
                        catalog->server_version);
  }
  if (settings.server.empty() || !absl::IsUnavailable(catalog.status())) return catalog.status();
  return Rejected(catalog.status().message(), "; start cubinetd there, or unset CUBINET_SERVER");
}

Finding CheckToolchain(const Catalog& catalog) {
  CUBINET_ASSIGN_OR_RETURN(const ToolchainId id, catalog.Find(""));
  return absl::StrCat(id.name, " (CUDA ", id.version, ")");
}

Finding CheckSandbox(const absl::StatusOr<ServerStats>& stats) {
  CUBINET_RETURN_IF_ERROR(stats.status());
  if (stats->sandbox == kNoSandbox) return Rejected(absl::StrJoin(stats->problems, "; "));
  return stats->sandbox;
}

Finding CheckCompilers(const ServerStats& stats) {
  if (!stats.problems.empty()) return Rejected(absl::StrJoin(stats.problems, "; "));
  return "ready; sandbox: " + stats.sandbox;
}

Finding CheckLlvm(RetryingStub& server) {
  CUBINET_RETURN_IF_ERROR(server.ListToolchains(/*identify_llvm=*/true).status());
  return "ready";
}

Finding CheckGpu() {
  CUBINET_ASSIGN_OR_RETURN(const Gpu gpu, Gpu::Current());
  return absl::StrCat("sm_", gpu.device.capability, ", driver for CUDA ",
                      CudaName(gpu.device.driver_cuda));
}

// Whether it can compile.
bool ShowServer(const ClientSettings& settings) {
  RetryingStub server(settings);
  const absl::StatusOr<Catalog> catalog = server.ListToolchains(false);
  if (!Show("server", CheckServer(settings, catalog))) return false;
  const absl::StatusOr<ServerStats> stats = server.GetStats();
  if (!Show("sandbox", CheckSandbox(stats))) return false;
  if (!catalog->HasToolchain() && settings.server.empty() && !settings.offline) {
    Show("toolchain", Rejected("the first compile installs ", kDefaultToolchain), "none yet: ");
  } else if (!Show("toolchain", CheckToolchain(*catalog)) ||
             !Show("compilers", CheckCompilers(*stats))) {
    return false;
  }
  return Show("llvm", CheckLlvm(server), "LLVM IR and MLIR cannot be compiled: ");
}

int Doctor(const ServerArguments& arguments) {
  const absl::StatusOr<ClientSettings> settings = arguments.Settings();
  if (!settings.ok()) return FailUsage(settings.status().message());
  const bool has_cache = Show("cache", CheckCache(settings->cache_dir));
  const bool healthy = ShowServer(*settings) && has_cache;
  Show("gpu", CheckGpu(), "kernels cannot be launched here: ");
  return healthy ? kExitDone : kExitRejected;
}

}  // namespace

void AddDoctorCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("doctor", "Say what is missing, and how to get it");
  const auto arguments = std::make_shared<ServerArguments>();
  arguments->AddTo(command);
  command.Examples(R"(
  cubinet doctor
  cubinet doctor --server 127.0.0.1:7455)");
  command.Action([arguments] { return Doctor(*arguments); });
}

}  // namespace cubinet
