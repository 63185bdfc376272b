// The part of Session that works on local files.

#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/status.h"
#include "client/rpc/session.h"
#include "client/rpc/source_tree.h"
#include "proto/convert.h"

namespace cubinet {
namespace {

// Each round finds at least one header that the scan missed.
constexpr int kMaxRounds = 200;

std::string ShellWord(const std::string& path) {
  constexpr const char* kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
  if (path.find_first_not_of(kPlain) == std::string::npos) return path;
  return absl::StrCat("'", absl::StrReplaceAll(path, {{"'", "'\\''"}}), "'");
}

absl::Status WithReproducer(const absl::Status& fault, const Request& request, Session& session,
                            const std::string& path) {
  const absl::StatusOr<ToolchainId> toolchain = session.FindToolchain(request.toolchain);
  const absl::Status written =
      toolchain.ok() ? ReplaceFile(path, WriteReproducer(request, *toolchain, fault.message()))
                     : toolchain.status();
  return {
      fault.code(),
      written.ok()
          ? absl::StrCat(fault.message(), "\nA reproducer with all inputs was saved. To run it:\n",
                         "  cubinet replay ", ShellWord(path))
          : absl::StrCat(fault.message(), "\nNo reproducer was saved: ", written.message())};
}

}  // namespace

Result Session::Compile(const Task& task, Reach reach) {
  absl::StatusOr<SourceTree> tree = SourceTree::Collect(task);
  if (!tree.ok()) return {.artifact = tree.status()};

  // The server says where the compiler looked in vain. If one of those files is here after all, the
  // scan missed it, and the result is not that of this tree.
  for (int round = 0; round < kMaxRounds; ++round) {
    Result result = Compile(tree->request(), reach);
    const absl::StatusOr<bool> added = tree->AddIfPresent(result.absent_headers);
    if (!added.ok()) return {.artifact = added.status()};
    if (*added) continue;

    for (Diagnostic& diagnostic :
         result.artifact.ok() ? result.artifact->warnings : result.diagnostics) {
      diagnostic.file = tree->LocalPath(diagnostic.file);
    }
    if (!result.failed_stage.empty() && !task.reproducer.empty()) {
      result.artifact =
          WithReproducer(result.artifact.status(), tree->request(), *this, task.reproducer);
    }
    return result;
  }
  return {.artifact = Rejected("macros lead to more than ", kMaxRounds,
                               " headers that no scan finds; give their folder with -I")};
}

}  // namespace cubinet
