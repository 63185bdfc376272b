#include <memory>

#include "absl/strings/str_join.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/status.h"
#include "client/cli/commands.h"
#include "client/cli/farm/bundle_file.h"
#include "client/cli/kernel_arguments.h"
#include "client/cli/report.h"
#include "client/rpc/client_cache.h"
#include "client/runtime/shelf.h"
#include "cubinet/client.h"

namespace cubinet {
namespace {

struct RunArguments {
  std::string file;
  std::string kernel;
  std::vector<std::string> words;
  std::vector<uint32_t> grid;
  std::vector<uint32_t> block;
  std::vector<uint32_t> cluster;
  runtime::LaunchConfig config;
  bool allow_ptx = false;
  std::vector<std::string> keys;
};

absl::Status SetShape(const char* option, std::vector<uint32_t> axes, runtime::Dim3& shape) {
  if (axes.size() > 3) return Rejected(option, " has ", axes.size(), " axes, and the limit is 3");
  if (axes.empty()) return absl::OkStatus();
  axes.resize(3, 1);
  shape = {axes[0], axes[1], axes[2]};
  return absl::OkStatus();
}

absl::StatusOr<std::string> OnlyKernel(const std::string& file) {
  constexpr size_t kMostNamed = 10;
  CUBINET_ASSIGN_OR_RETURN(const Shelf shelf, Shelf::Open(file));
  std::vector<std::string> ids;
  CUBINET_RETURN_IF_ERROR(shelf.ForEach([&](const Entry& entry) {
    if (ids.size() <= kMostNamed) ids.push_back(ids.size() < kMostNamed ? entry.id : "...");
    return absl::OkStatus();
  }));
  if (ids.size() == 1) return ids[0];
  return Rejected(file,
                  ids.empty() ? " has no kernel" : " has several kernels; name one with --kernel: ",
                  absl::StrJoin(ids, ", "));
}

// A plain file has no room for its parameters' types or its dynamic shared memory. The cache may
// have them.
absl::Status AddFile(const runtime::Loader& loader, const std::string& file,
                     const std::vector<std::string>& key_files) {
  CUBINET_ASSIGN_OR_RETURN(const std::vector<PublicKey> keys, ReadPublicKeys(key_files));
  for (const PublicKey& key : keys) CUBINET_RETURN_IF_ERROR(FromRuntime(loader.Trust(key.Pem())));
  const ClientCache cache(DefaultCacheDirectory());
  if (auto known = Bundle::IsAt(file) || !keys.empty()
                       ? std::nullopt
                       : cache.FindByContent(Digest::Of(ReadFile(file).value_or("")))) {
    if (const auto bundle = ToBundle({.artifact = *std::move(known)});
        bundle.ok() && !loader.AddBytes(*bundle).ok()) {
      return absl::InternalError(cubinet_last_error());
    }
  }
  return FromRuntime(loader.AddFile(file));
}

int Run(RunArguments& arguments) {
  absl::Status status = SetShape("--grid", arguments.grid, arguments.config.grid);
  status.Update(SetShape("--block", arguments.block, arguments.config.block));
  status.Update(SetShape("--cluster", arguments.cluster, arguments.config.cluster));
  if (!status.ok()) return FailUsage(status.message());

  const runtime::Loader loader({.allow_ptx = arguments.allow_ptx});
  const absl::StatusOr<std::string> id =
      arguments.kernel.empty() ? OnlyKernel(arguments.file) : arguments.kernel;
  status = id.ok() ? AddFile(loader, arguments.file, arguments.keys) : id.status();
  if (!status.ok()) return FailInput(status);
  const auto kernel = loader.Get(*id);
  if (!kernel.ok()) return FailInput(FromRuntime(kernel.status()));

  KernelArguments values(*kernel->Describe());
  for (const std::string& word : arguments.words) {
    if (status.ok()) status = values.Add(word);
  }
  if (status.ok()) status = values.Launch(*kernel, arguments.config);
  return status.ok() ? kExitDone : Fail(status);
}

}  // namespace

void AddRunCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("run", "Launch a kernel on numbers and .npy files");
  const auto arguments = std::make_shared<RunArguments>();
  command.Option("FILE", "", arguments->file, "A bundle, cubin, fatbin or PTX file");
  command.Option("[ARGUMENT]", "", arguments->words, "One for each parameter; see below");
  command.Option("--kernel", "ID", arguments->kernel, "Needed if there are several");
  command.Option("--grid", "X[,Y,Z]", arguments->grid, "In blocks (1)");
  command.Option("--block", "X[,Y,Z]", arguments->block, "In threads (what the kernel requires)");
  command.Option("--cluster", "X[,Y,Z]", arguments->cluster, "In blocks");
  command.Option("--dynamic-shared", "BYTES", arguments->config.dynamic_shared_bytes,
                 "(what the kernel declares)");
  command.Flag("--cooperative", arguments->config.cooperative, "All blocks run at once");
  command.Flag("--allow-ptx", arguments->allow_ptx, "Let the driver compile PTX");
  command.Option("--trust", "KEY", arguments->keys,
                 "Refuse all but a bundle that one of these public keys signed");
  command.Examples(R"(
  cubinet run saxpy.fatbin --grid 4 --block 256 1000 2.5 x.npy inout:y.npy=result.npy

Arguments:
  7  -2.5  null          a number, of the parameter's type; put -- before one like -inf
  f16:1.5                a number of that type: f16 bf16 f32 f64, i8 to i64, u8 to u64, bool
  x.npy                  an array to read
  inout:y.npy            an array to read and write; it is printed, and the file stays as it is
  out:f32:4x8            an array of zeros to write; it is printed
  out:f32:4x8=z.npy      saved instead; inout takes that too
  memref:x.npy           any of these arrays, as the several parameters of an MLIR memref
  value:s.npy            an array's bytes, for a struct)");
  command.Action([arguments] { return Run(*arguments); });
}

}  // namespace cubinet
