// The part of Session that works on local files.

#include <unistd.h>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "client/rpc/deadline.h"
#include "client/manifest/record.h"
#include "client/session/session.h"
#include "client/sources/source_tree.h"
#include "core/request/normalize.h"
#include "proto/stored_request.h"

namespace cubinet {
namespace {

// Each round finds at least one header that the scan missed.
constexpr int kMaxRounds = 200;

// In a compiler's own log, where a line starts with "FILE(LINE)" or "FILE:LINE".
std::string WithLocalPaths(const std::string& log, const SourceTree& tree) {
  std::vector<std::string> lines = absl::StrSplit(log, '\n');
  for (std::string& line : lines) {
    const std::string name = line.substr(0, line.find_first_of("(:"));
    const std::string known = NormalizePath(name);
    if (const std::string local = tree.LocalPath(known); local != known)
      line.replace(0, name.size(), local);
  }
  return absl::StrJoin(lines, "\n");
}

void UseLocalPaths(const Task& task, const SourceTree& tree, Result& result) {
  for (Diagnostic& diagnostic :
       result.artifact.ok() ? result.artifact->warnings : result.diagnostics) {
    if (task.options.verbatim) {
      diagnostic.message = WithLocalPaths(diagnostic.message, tree);
      continue;
    }
    diagnostic.file = tree.LocalPath(diagnostic.file);
    for (const std::string& folder : task.include_dirs) {
      const bool lacks_header = diagnostic.message.starts_with("cannot open source file") ||
                                diagnostic.message.ends_with(": No such file or directory");
      if (!lacks_header || IsDirectory(folder)) continue;
      absl::StrAppend(&diagnostic.context, "\n  (the include folder ", folder, " does not exist)");
    }
  }
}

std::string ShellWord(const std::string& path) {
  constexpr const char* kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
  if (path.find_first_not_of(kPlain) == std::string::npos) return path;
  return absl::StrCat("'", absl::StrReplaceAll(path, {{"'", "'\\''"}}), "'");
}

}  // namespace

Result Session::WithReproducer(Result result, const Request& request, const std::string& path) {
  if (result.failed_stage.empty() || path.empty()) return result;
  const absl::Status fault = result.artifact.status();
  const absl::StatusOr<ToolchainId> toolchain = FindToolchain(request.toolchain);
  const absl::Status written =
      toolchain.ok() ? ReplaceFile(path, WriteReproducer(request, *toolchain, fault.message()),
                                   {.new_mode = 0600})
                     : toolchain.status();
  result.artifact = absl::Status(
      fault.code(),
      written.ok()
          ? absl::StrCat(fault.message(),
                         "\nA reproducer with all inputs was saved. To run it:\n  cubinet replay ",
                         ShellWord(path))
          : absl::StrCat(fault.message(), "\nNo reproducer was saved: ", written.message()));
  return result;
}

void Session::Record(StoredRequest stored, const Result& result) {
  if (settings_.record_dir.empty() || !result.artifact.ok() || stored.request.options.verbatim)
    return;
  if (stored.request.toolchain.empty()) stored.request.toolchain = settings_.toolchain;
  const absl::Status status = AddToRecord(settings_.record_dir, std::move(stored));
  // A full disk must not stop the program that is being recorded.
  if (!status.ok() && !warned_of_record_.exchange(true)) {
    WriteAll(STDERR_FILENO,
             absl::StrCat("cubinet: warning: the record is not whole: ", status.message(), "\n"))
        .IgnoreError();
  }
}

std::optional<Result> Session::Recall(const Task& task, SourceCache& sources,
                                      const TaskContext& context) {
  const std::optional<SourceTree> tree = SourceTree::Recall(task, sources, cache_);
  const absl::StatusOr<Request> request = tree ? tree->RequestFor(task) : absl::NotFoundError("");
  if (!request.ok()) return std::nullopt;
  Result result = Compile(*request, Reach::kCurrentClientCache);
  if (!result.artifact.ok() || tree->LacksAny(result.absent_headers)) return std::nullopt;
  UseLocalPaths(task, *tree, result);
  if (context.files_read != nullptr) *context.files_read = tree->LocalPaths();
  return result;
}

Result Session::Compile(const Task& task, Reach reach, const TaskContext& context) {
  const Deadline deadline(settings_.timeout);
  const ManifestKernel* of = context.kernel;
  const std::shared_ptr<SourceCache> sources = Sources();
  // A build reads each tree once anyway, and a record needs its content.
  const bool recalls =
      sources_ == nullptr && settings_.record_dir.empty() && reach == Reach::kCompiler;
  if (std::optional<Result> hit = recalls ? Recall(task, *sources, context) : std::nullopt)
    return *std::move(hit);
  absl::StatusOr<std::shared_ptr<const SourceTree>> tree = sources->TreeOf(task);

  // The server says where the compiler looked in vain. If one of those files is here after all, the
  // scan missed it, and the result is not that of this tree.
  for (int round = 0; round < kMaxRounds; ++round) {
    absl::StatusOr<Request> request = tree.ok() ? (*tree)->RequestFor(task) : tree.status();
    if (!request.ok()) return {.artifact = request.status()};
    Result result = Compile(*request, reach);
    if ((*tree)->LacksAny(result.absent_headers)) {
      // Other tasks must start from the plain tree, or their keys would depend on the order of a
      // build.
      const auto grown = std::make_shared<SourceTree>(**tree);
      const absl::Status added = grown->AddIfPresent(result.absent_headers);
      if (!added.ok()) return {.artifact = added};
      tree = grown;
      continue;
    }
    UseLocalPaths(task, **tree, result);
    if (context.files_read != nullptr) *context.files_read = (*tree)->LocalPaths();
    if (recalls && result.artifact.ok()) (*tree)->Remember(task, cache_);
    result = WithReproducer(std::move(result), *request, task.reproducer);
    Record({.request = *std::move(request),
            .id = of != nullptr ? of->id : "",
            .tags = of != nullptr ? of->tags : Tags()},
           result);
    return result;
  }
  return {.artifact = Rejected("macros lead to more than ", kMaxRounds,
                               " headers that no scan finds; give their folder with -I")};
}

Result Session::Compile(const ManifestKernel& kernel, const std::string& target, Reach reach,
                        const std::string& reproducer) {
  Task task = kernel.TaskFor(target);
  task.reproducer = reproducer;
  if (kernel.recorded == nullptr) return Compile(task, reach, {.kernel = &kernel});
  const absl::StatusOr<Request> request = kernel.recorded->RequestFor(task, *Sources());
  if (!request.ok()) return {.artifact = request.status()};
  return WithReproducer(Compile(*request, reach), *request, reproducer);
}

absl::StatusOr<Digest> Session::SourceDigest(const ManifestKernel& kernel) {
  if (kernel.recorded != nullptr) return kernel.recorded->source_digest;
  CUBINET_ASSIGN_OR_RETURN(const File source, Sources()->Read(kernel.task.sources[0]));
  return source.digest;
}

absl::StatusOr<Explanation> Session::Explain(const Task& task) {
  const std::shared_ptr<SourceCache> sources = Sources();
  CUBINET_ASSIGN_OR_RETURN(const auto tree, sources->TreeOf(task));
  CUBINET_ASSIGN_OR_RETURN(Request request, tree->RequestFor(task));
  CUBINET_ASSIGN_OR_RETURN(request, Normalize(std::move(request)));
  if (request.toolchain.empty()) request.toolchain = settings_.toolchain;
  return server_.Explain(request, request.sources[0].digest);
}

}  // namespace cubinet
