#pragma once

// A task names local files. These make a request of it, and give it to a session.

#include <map>
#include <set>
#include <string>

#include "client/session/session.h"

namespace cubinet {

struct TaskContext {
  LookupDepth depth = LookupDepth::kCompiler;
  // For the record: those of the manifest's kernel that the task was made of, if any.
  std::string id;
  std::map<std::string, std::string> tags;
  // Gets the local paths of the task's sources and headers.
  std::set<std::string>* files_read = nullptr;
};

// Its diagnostics name files by their local paths. It also keeps the record and saves a reproducer.
Result CompileTask(Session& session, const Task& task, const TaskContext& context = {});

absl::StatusOr<Explanation> ExplainTask(Session& session, const Task& task);

}  // namespace cubinet
