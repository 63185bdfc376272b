// cubinet-worker-llvm SANDBOX

#include <algorithm>

#include "absl/strings/match.h"
#include "compiler/workers/fork_server.h"
#include "compiler/workers/llvm/stages.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/types/file_digest.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

#ifdef CUBINET_LLVM_PACKAGES
// They are part of this program, whose own digest would change with each build.
absl::StatusOr<Digest> DigestOfLibraries() {
  return KeyBuilder("llvm/1").Add("packages", CUBINET_LLVM_PACKAGES).Finish();
}
#else
absl::StatusOr<Digest> DigestOfLibraries() {
  std::vector<Digest> digests;
  for (const std::string& path : LoadedLibraries()) {
    const std::string name = BaseName(path);
    if (!absl::StartsWith(name, "libLLVM") && !absl::StartsWith(name, "libMLIR")) continue;
    CUBINET_ASSIGN_OR_RETURN(digests.emplace_back(), DigestOfFile(path));
  }
  if (digests.empty())
    return absl::FailedPreconditionError("LLVM must be linked as a shared library");
  std::ranges::sort(digests);
  return KeyBuilder("llvm/1").Add("library", digests).Finish();
}
#endif

absl::StatusOr<Worker> Prepare() {
  CUBINET_ASSIGN_OR_RETURN(const Digest libraries, DigestOfLibraries());
  PrepareLlvm();
  mlir::MLIRContext& context = PrepareMlir();
  return Worker{.libraries = libraries,
                .run = [&context](const Job& job, const JobFiles& /*files*/) {
                  return job.stage == Stage::kMlir ? RunMlir(context, job) : RunLlvm(job);
                }};
}

}  // namespace
}  // namespace cubinet

int main(int argc, char** argv) {
  if (argc != 2) return cubinet::ServeJobs(cubinet::Rejected("wrong arguments"), "");
  return cubinet::ServeJobs(cubinet::Prepare(), argv[1]);
}
