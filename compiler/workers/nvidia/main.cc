// cubinet-worker-nvidia SANDBOX TOOLCHAIN_FOLDER TOOLCHAIN_DIGEST
// cubinet-worker-nvidia SANDBOX                   for steps, which bring their own programs

#include <set>

#include "absl/strings/match.h"
#include "compiler/workers/fork_server.h"
#include "compiler/workers/nvidia/tools.h"
#include "core/base/files.h"

namespace cubinet {
namespace {

// The toolchain, and the system's libraries that its programs need to start.
std::vector<std::string> VisibleFiles(const Toolchain& toolchain) {
  for (const char* library : {"libdl.so.2", "libgcc_s.so.1", "libm.so.6", "libpthread.so.0",
                              "librt.so.1", "libstdc++.so.6"}) {
    dlopen(library, RTLD_LAZY);
  }
  const std::vector<std::string> libraries = LoadedLibraries();
  std::set<std::string> visible(libraries.begin(), libraries.end());
  if (IsFile("/etc/ld.so.cache")) visible.insert("/etc/ld.so.cache");
  for (const auto& [name, file] : toolchain.files()) {
    const bool in_folder =
        absl::StartsWith(name, kHeaderFolder) && absl::EndsWith(file.path, "/" + name);
    visible.insert(in_folder ? file.path.substr(0, file.path.size() - name.size()) + "include"
                             : file.path);
  }
  return {visible.begin(), visible.end()};
}

absl::StatusOr<Worker> Prepare(const std::string& folder, absl::string_view digest) {
  CUBINET_ASSIGN_OR_RETURN(const auto toolchain, Toolchain::Load(folder));
  if (toolchain->id().digest.Hex() != digest) {
    return absl::FailedPreconditionError("the toolchain in " + folder + " has been replaced");
  }
  const absl::StatusOr<Library> nvrtc = LoadNvrtc(*toolchain);
  if (!nvrtc.ok() && toolchain->PathOf(kNvrtcFile).ok()) return nvrtc.status();
  const auto run = [=](const Job& job, const JobFiles& files) -> absl::StatusOr<JobResult> {
    if (RowOf(job.stage).program != nullptr)
      return BecomePlainProgram(*toolchain, job, files.output);
    switch (job.stage) {
      case Stage::kNvrtc:
        return nvrtc.ok() ? RunNvrtc(*nvrtc, *toolchain, job, files.output)
                          : toolchain->PathOf(kNvrtcFile).status();
      case Stage::kStockNvrtc:
        return nvrtc.ok() ? RunStockNvrtc(*nvrtc, job) : toolchain->PathOf(kNvrtcFile).status();
      case Stage::kTileiras:
        return BecomeTileiras(*toolchain, job, files.output);
      case Stage::kPreprocess:
        return BecomePreprocessor(*toolchain, job, files);
      case Stage::kPtxas:
        return BecomePtxas(*toolchain, job, files.output);
      case Stage::kJitLink:
        return RunJitLink(*toolchain, job);
      case Stage::kFatbin:
        return RunFatbin(*toolchain, job, files.output);
      default:
        return absl::InternalError("a job for another worker");
    }
  };
  const auto become_step = [=](const StepJob& step) {
    return step.name == StageName(Stage::kCicc) ? BecomeCicc(*toolchain, step)
                                                : BecomePausingPreprocessor(*toolchain, step);
  };
  return Worker{.visible = VisibleFiles(*toolchain), .run = run, .become_step = become_step};
}

}  // namespace
}  // namespace cubinet

int main(int argc, char** argv) {
  if (argc == 2)
    return cubinet::ServeJobs(cubinet::Worker{.become_step = cubinet::BecomeStep}, argv[1]);
  if (argc != 4) return cubinet::ServeJobs(cubinet::Rejected("wrong arguments"), "");
  return cubinet::ServeJobs(cubinet::Prepare(argv[2], argv[3]), argv[1]);
}
