#include "client/session/tasks.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/rpc/deadline.h"
#include "client/session/reproducer.h"
#include "client/sources/source_tree.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/request/normalize.h"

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

// A request's files have the same names on every machine. A user needs those that they have here.
void UseLocalPaths(const Task& task, const SourceTree& tree, const TaskContext& context,
                   Result& result) {
  if (context.files_read != nullptr) *context.files_read = tree.LocalPaths();
  for (ToolLog& log : result.tool_logs) log.text = WithLocalPaths(log.text, tree);
  for (Diagnostic& diagnostic :
       result.artifact.ok() ? result.artifact->warnings : result.diagnostics) {
    diagnostic.file = tree.LocalPath(diagnostic.file);
    if (diagnostic.cause != Diagnostic::Cause::kMissingHeader) continue;
    for (const std::string& folder : task.include_dirs) {
      if (IsDirectory(folder)) continue;
      absl::StrAppend(&diagnostic.context, "\n  (the include folder ", folder, " does not exist)");
    }
  }
}

// A hit in the client cache, found by the stamps of the task's headers and without reading them.
std::optional<Result> Recall(Session& session, const Task& task, SourceCache& sources,
                             const TaskContext& context) {
  const std::optional<SourceTree> tree = SourceTree::Recall(task, sources, session.cache());
  if (!tree) return std::nullopt;
  absl::StatusOr<Request> request = tree->RequestFor(task);
  if (!request.ok()) return std::nullopt;
  absl::StatusOr<Result> result = session.FindCurrent(*std::move(request));
  if (!result.ok() || !result->artifact.ok() || tree->LacksAny(result->absent_headers))
    return std::nullopt;
  UseLocalPaths(task, *tree, context, *result);
  return *std::move(result);
}

struct Compiled {
  std::shared_ptr<const SourceTree> tree;
  Request request;
  Result result;
};

// The server says where the compiler looked in vain. If one of those files is here after all, the
// scan missed it, and the result is not that of this tree. So it is added, and the server is asked
// again.
absl::StatusOr<Compiled> CompileWholeTree(Session& session, const Task& task, SourceCache& sources,
                                          LookupDepth depth) {
  CUBINET_ASSIGN_OR_RETURN(std::shared_ptr<const SourceTree> tree, sources.TreeOf(task));
  for (int round = 0; round < kMaxRounds; ++round) {
    CUBINET_ASSIGN_OR_RETURN(Request request, tree->RequestFor(task));
    Result result = session.Compile(request, depth);
    if (!tree->LacksAny(result.absent_headers))
      return Compiled{tree, std::move(request), std::move(result)};
    // Other tasks must start from the plain tree, or their keys would depend on the order of a
    // build.
    const auto grown = std::make_shared<SourceTree>(*tree);
    CUBINET_RETURN_IF_ERROR(grown->AddIfPresent(result.absent_headers));
    tree = grown;
  }
  return Rejected("macros lead to more than ", kMaxRounds,
                  " headers that no scan finds; give their folder with -I");
}

}  // namespace

Result CompileTask(Session& session, const Task& task, const TaskContext& context) {
  const Deadline deadline(session.settings().timeout);
  const std::shared_ptr<SourceCache> sources = session.Sources();
  // A build reads each tree once anyway, and a record needs its content.
  const bool goes_by_stamps =
      !session.is_build() && !session.recorder().is_on() && context.depth == LookupDepth::kCompiler;
  if (goes_by_stamps) {
    if (std::optional<Result> hit = Recall(session, task, *sources, context))
      return *std::move(hit);
  }

  absl::StatusOr<Compiled> compiled = CompileWholeTree(session, task, *sources, context.depth);
  if (!compiled.ok()) return {.artifact = compiled.status()};
  auto& [tree, request, result] = *compiled;

  UseLocalPaths(task, *tree, context, result);
  if (goes_by_stamps && result.artifact.ok()) tree->Remember(task, session.cache());
  SaveReproducerOfFault(session, request, task.reproducer, result);
  session.recorder().Add({.request = std::move(request), .id = context.id, .tags = context.tags},
                         result);
  return std::move(result);
}

absl::StatusOr<Explanation> ExplainTask(Session& session, const Task& task) {
  const std::shared_ptr<SourceCache> sources = session.Sources();
  CUBINET_ASSIGN_OR_RETURN(const auto tree, sources->TreeOf(task));
  CUBINET_ASSIGN_OR_RETURN(Request request, tree->RequestFor(task));
  CUBINET_ASSIGN_OR_RETURN(request, session.Normalized(std::move(request)));
  return session.server().Explain(request, request.sources[0].digest);
}

}  // namespace cubinet
