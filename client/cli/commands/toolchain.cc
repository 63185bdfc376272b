#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/launcher/tool_upload.h"
#include "client/rpc/retrying_stub.h"
#include "client/stand_ins/local_tool.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/toolchain/registry.h"
#include "core/toolchain/set_up.h"

namespace cubinet {
namespace {

struct ToolchainArguments {
  std::string source;
  std::string name;
  std::vector<std::string> names;
  bool json = false;
  std::vector<std::string> host_compilers;
  std::string host_headers;
  ServerArguments server;
};

ToolchainRegistry::Listing ListLocal() {
  return ToolchainRegistry(DefaultToolchainDirectories(), "").List();
}

// A toolchain that fails a check is refused input here, not a fault of the service.
int Refuse(const absl::Status& status) {
  const bool refused = absl::IsFailedPrecondition(status) || absl::IsNotFound(status);
  return Fail(refused ? Rejected(status.message()) : status);
}

void Announce(const Published& published) {
  const ToolchainId& id = published.toolchain->id();
  std::cout << id.name << " is ready: CUDA " << id.version << ", digest " << id.digest.Hex()
            << "\n";
  if (published.earlier.empty()) return;
  std::cout << "  It has more files than before. For builds that name the earlier digest, that "
               "toolchain stays as "
            << published.earlier << "\n";
}

void Warn(absl::string_view message) { std::cerr << "cubinet: warning: " << message << "\n"; }

int Add(const ToolchainArguments& arguments) {
  ToolchainSetUp set_up{.source = arguments.source,
                        .name = arguments.name,
                        .host_compilers = arguments.host_compilers,
                        .on_ready = Announce,
                        .on_warning = Warn};
  const std::string& headers = arguments.host_headers;
  if (headers == "common") set_up.host_headers = HostHeaders::kCommon;
  if (headers == "all") set_up.host_headers = HostHeaders::kAll;
  if (!headers.empty() && !set_up.host_headers)
    return FailUsage(absl::StrCat("--host-headers is '", headers, "'; write all or common"));
  const absl::Status status = SetUpToolchain(DefaultToolchainDirectories()[0], set_up);
  return status.ok() ? kExitDone : Refuse(status);
}

int List(const ToolchainArguments& arguments) {
  const absl::StatusOr<ClientSettings> settings = arguments.server.Settings();
  if (!settings.ok()) return FailUsage(settings.status().message());
  const absl::StatusOr<Catalog> catalog = settings->server.empty()
                                              ? ListLocal().catalog
                                              : RetryingStub(*settings).ListToolchains(false);
  if (!catalog.ok()) return Fail(catalog.status());

  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const Catalog::Toolchain& entry : catalog->toolchains) {
    const ToolchainId& id = entry.id;
    const bool is_default = id.name == catalog->default_name;
    const auto targets = TargetList{.cubins = {entry.targets.begin(), entry.targets.end()}}.Names();
    list.push_back({{"name", id.name},
                    {"version", id.version},
                    {"digest", id.digest.Hex()},
                    {"default", is_default},
                    {"targets", targets},
                    {"lacks", entry.lacks}});
    if (arguments.json) continue;
    std::cout << id.name << (is_default ? " (default)" : "") << "\n  CUDA     " << id.version
              << "\n  digest   " << id.digest.Hex() << "\n  targets  "
              << absl::StrJoin(targets, " ") << "\n";
    if (!entry.lacks.empty()) std::cout << "  lacks    " << absl::StrJoin(entry.lacks, " ") << "\n";
  }
  if (arguments.json) PrintJson({{"toolchains", list}});
  if (list.empty()) std::cerr << catalog->Find("").status().message() << "\n";
  return kExitDone;
}

int Verify(const ToolchainArguments& arguments) {
  const ToolchainRegistry::Listing listing = ListLocal();
  std::vector<std::string> names = arguments.names;
  if (names.empty()) {
    for (const auto& [name, toolchain] : listing.toolchains) names.push_back(name);
    for (const auto& [name, problem] : listing.broken) names.push_back(name);
  }
  if (names.empty()) return Refuse(listing.catalog.Find("").status());
  int status = kExitDone;
  for (const std::string& name : names) {
    const absl::StatusOr<ToolchainId> id =
        listing.broken.contains(name) ? listing.broken.at(name) : listing.catalog.Find(name);
    const absl::Status verdict =
        id.ok() ? listing.toolchains.at(id->name)->Verify(Toolchain::Check::kAll) : id.status();
    if (verdict.ok()) {
      std::cout << id->name << ": all " << listing.toolchains.at(id->name)->files().size()
                << " files are unchanged\n";
    } else {
      status = Refuse(verdict);
    }
  }
  return status;
}

int Remove(const ToolchainArguments& arguments) {
  const absl::Status status = RemoveToolchain(DefaultToolchainDirectories()[0], arguments.name);
  return status.ok() ? kExitDone : Fail(status);
}

int Push(const ToolchainArguments& arguments) {
  const absl::StatusOr<ClientSettings> settings = arguments.server.Settings();
  if (!settings.ok()) return FailUsage(settings.status().message());
  if (settings->server.empty())
    return FailUsage(
        "name a server with --server or CUBINET_SERVER; the per-user server needs no push");
  Session session(*settings);
  const std::vector<std::string> default_one = {""};
  for (std::string path : arguments.names.empty() ? default_one : arguments.names) {
    if (IsDirectory(path)) path = JoinPath(path, "bin/nvcc");
    const std::string nvcc = FindLocalTool(path.empty() ? "nvcc" : path, settings->toolchain);
    if (!IsFile(nvcc) || (!absl::StrContains(path, '/') && !path.empty() && path != "nvcc"))
      return FailUsage(absl::StrCat("there is no nvcc", path.empty() ? "" : " at ", path));
    for (const std::string& host :
         arguments.host_compilers.empty() ? default_one : arguments.host_compilers) {
      std::string host_problem;
      const auto pushed =
          PushTools(session, nvcc, host.empty() ? CommandWords() : CommandWords{"-ccbin", host},
                    host_problem);
      if (!pushed.ok()) return Fail(pushed.status());
      for (const PushedTool& tool : *pushed)
        std::cout << tool.path << " is pinned as " << tool.name.Text() << "\n";
      if (!host_problem.empty())
        Warn("clients will run the host compiler themselves, since " + host_problem);
    }
  }
  return kExitDone;
}

}  // namespace

void AddToolchainCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("toolchain", "Add, push, list, verify and remove CUDA toolchains");
  command.Examples(R"(
  cubinet toolchain add cuda-12.9                       a shipped lock: NVIDIA's wheels, by pip
  cubinet toolchain add cuda-13.0 --host-compiler gcc-15.2   the same on every machine
  cubinet toolchain add deploy/toolchains/cuda-13.5.lock
  cubinet toolchain add /usr/local/cuda --name system   used where it is
  cubinet toolchain push /usr/local/cuda/bin/nvcc       for `cubinet nvcc` on CUBINET_SERVER
  cubinet toolchain list
  cubinet toolchain verify)");
  const auto arguments = std::make_shared<ToolchainArguments>();

  CommandLine add = command.Subcommand("add", "Add one on this machine");
  add.Option("SOURCE", "", arguments->source,
             "cuda-12.9, cuda-13.0, cuda-13.5, a lock file, a CUDA folder, a ptxas or a libnvrtc");
  add.Option(
      "--host-compiler", "G++", arguments->host_compilers,
      "For nvcc's front end: a g++, the pinned gcc-15.2, or none (those on PATH, else gcc-15.2)");
  add.Option("--host-headers", "all|common", arguments->host_headers,
             "Which of the system's headers they get (all; common for a lock of format 1)");
  add.Option("--name", "NAME", arguments->name, "Default: the lock's name, or local-VERSION");
  add.Action([arguments] { return Add(*arguments); });

  CommandLine push =
      command.Subcommand("push", "Let a shared server run this machine's nvcc and g++");
  push.Option("[NVCC]", "", arguments->names, "Its path, or its CUDA folder (the one on PATH)");
  push.Option("--host-compiler", "G++", arguments->host_compilers,
              "As for nvcc's -ccbin; may be repeated (gcc)");
  arguments->server.AddTo(push);
  push.Action([arguments] { return Push(*arguments); });

  CommandLine list =
      command.Subcommand("list", "List this machine's, or those of the server if one is named");
  list.Flag("--json", arguments->json, "Print JSON");
  arguments->server.AddTo(list);
  list.Action([arguments] { return List(*arguments); });

  CommandLine verify = command.Subcommand("verify", "Check every file against its digest");
  verify.Option("[NAME]", "", arguments->names, "Default: all on this machine");
  verify.Action([arguments] { return Verify(*arguments); });

  CommandLine remove =
      command.Subcommand("remove", "Remove one; a CUDA folder itself is left alone");
  remove.Option("NAME", "", arguments->name, "The toolchain");
  remove.Action([arguments] { return Remove(*arguments); });
}

}  // namespace cubinet
