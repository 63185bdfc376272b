#include "client/cli/launch_options.h"

#include "absl/strings/str_join.h"
#include "client/build/bundle_file.h"
#include "client/bundle/kernel_file.h"
#include "client/disk_cache/client_cache.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/outputs.h"
#include "core/base/status.h"
#include "cubinet/client.h"

namespace cubinet {
namespace {

constexpr const char* kArgumentsHelp = R"(

Arguments:
  7  -2.5  null          a number, of the parameter's type; put -- before one like -inf
  f16:1.5                a number of that type: f16 bf16 f32 f64, i8 to i64, u8 to u64, bool
  x.npy                  an array to read
  inout:y.npy            an array to read and write; it is printed, and the file stays as it is
  out:f32:4x8            an array of zeros to write; it is printed
  out:f32:4x8=z.npy      saved instead; inout takes that too
  rand:f16:4x8           an array of random numbers to read
  memref:x.npy           any of these arrays, as the several parameters of an MLIR memref
  value:s.npy            an array's bytes, for a struct)";

absl::Status SetShape(const char* option, std::vector<uint32_t> axes, runtime::Dim3& shape) {
  if (axes.size() > 3) return Rejected(option, " has ", axes.size(), " axes, and the limit is 3");
  if (axes.empty()) return absl::OkStatus();
  axes.resize(3, 1);
  shape = {axes[0], axes[1], axes[2]};
  return absl::OkStatus();
}

absl::StatusOr<std::string> OnlyKernel(const std::string& file) {
  constexpr size_t kMostNamed = 10;
  CUBINET_ASSIGN_OR_RETURN(const KernelFile kernel_file, KernelFile::Open(file));
  std::vector<std::string> ids;
  CUBINET_RETURN_IF_ERROR(kernel_file.ForEach([&](const Entry& entry) {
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

}  // namespace

void LaunchOptions::AddTo(CommandLine& command, const std::string& examples) {
  command.Option("FILE", "", file, "A bundle, cubin, fatbin or PTX file");
  command.Option("[ARGUMENT]", "", words_, "One for each parameter; see below");
  command.Option("--grid", "X[,Y,Z]", grid_, "In blocks; in clusters with __block_size__ (1)");
  command.Option("--block", "X[,Y,Z]", block_, "In threads (what the kernel requires)");
  command.Option("--cluster", "X[,Y,Z]", cluster_, "In blocks");
  command.Option("--dynamic-shared", "BYTES", config.dynamic_shared_bytes,
                 "(what the kernel declares)");
  command.Flag("--cooperative", config.cooperative, "All blocks run at once");
  command.Flag("--allow-ptx", allow_ptx_, "Let the driver compile PTX");
  command.Option("--trust", "KEY", keys_,
                 "Refuse all but a bundle that one of these public keys signed");
  command.Examples(examples + kArgumentsHelp);
}

absl::Status LaunchOptions::Resolve(const std::string& output) {
  absl::Status status = SetShape("--grid", grid_, config.grid);
  status.Update(SetShape("--block", block_, config.block));
  status.Update(SetShape("--cluster", cluster_, config.cluster));
  std::set<std::string> inputs(keys_.begin(), keys_.end());
  inputs.insert(file);
  std::vector<Output> outputs = {{output, {"\"traceEvents\""}}};
  for (const std::string& text : words_) {
    const ArrayWord word = ArrayWord::Parse(text);
    // Whoever writes inout:y.npy=y.npy asks for that.
    if (!word.is_new && word.source != word.saved_as) inputs.insert(word.source);
    outputs.emplace_back(word.saved_as);
  }
  status.Update(CheckOutputs(outputs, inputs));
  return status;
}

absl::StatusOr<LaunchOptions::Prepared> LaunchOptions::Prepare(const std::string& path,
                                                               const std::string& id) const {
  const runtime::Loader loader({.allow_ptx = allow_ptx_});
  const absl::StatusOr<std::string> chosen = id.empty() ? OnlyKernel(path) : id;
  absl::Status status = chosen.ok() ? AddFile(loader, path, keys_) : chosen.status();
  if (!status.ok()) return Rejected(status.message());
  const auto kernel = loader.Get(*chosen);
  if (!kernel.ok()) return Rejected(kernel.status().message());
  Prepared prepared{*chosen, *kernel, KernelArguments(*kernel->Describe())};
  for (const std::string& word : words_) CUBINET_RETURN_IF_ERROR(prepared.arguments.Add(word));
  return prepared;
}

}  // namespace cubinet
