#include <memory>

#include "base/environment.h"
#include "base/files.h"
#include "base/status.h"
#include "client/cli/commands.h"
#include "client/cli/report.h"
#include "client/rpc/client_cache.h"
#include "formats/describe.h"

namespace cubinet {
namespace {

struct InspectArguments {
  std::string file;
  bool json = false;
};

int Inspect(const InspectArguments& arguments) {
  if (Bundle::IsAt(arguments.file)) {
    const absl::StatusOr<Bundle> bundle = Bundle::Open(arguments.file);
    const absl::Status status =
        bundle.ok() ? ReportBundle(*bundle, arguments.json) : bundle.status();
    return status.ok() ? kExitDone : FailInput(status);
  }
  absl::StatusOr<std::string> content = ReadFile(arguments.file);
  if (!content.ok()) return FailInput(content.status());
  // The file itself has no room for warnings, spills or the toolchain's digest.
  const auto known = ClientCache(DefaultCacheDirectory()).FindByContent(Digest::Of(*content));
  const absl::StatusOr<Artifact> artifact = known ? *known : DescribeCode(*std::move(content));
  if (!artifact.ok()) return Fail(WithContext(artifact.status(), arguments.file));
  ReportArtifact(*artifact, arguments.json);
  return kExitDone;
}

}  // namespace

void AddInspectCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("inspect", "Show the kernels in a bundle, cubin, fatbin or PTX file");
  const auto arguments = std::make_shared<InspectArguments>();
  command.Option("FILE", "", arguments->file, "Made by Cubinet or by anything else");
  command.Flag("--json", arguments->json, "Print JSON");
  command.Examples(R"(
  cubinet inspect saxpy.fatbin
  cubinet inspect gemm.cubin --json | jq '.kernels[].registers')");
  command.Action([arguments] { return Inspect(*arguments); });
}

}  // namespace cubinet
