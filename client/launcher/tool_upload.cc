#include "client/launcher/tool_upload.h"

#include "client/bundle/code_cache.h"
#include "client/launcher/recipe.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

absl::StatusOr<Recipe> RecipeOfSamples(const std::string& nvcc, const CommandWords& options,
                                       const ClientCache& cache, std::string& host_problem) {
  const TemporaryFolder scratch;
  CommandWords words = options;
  words.emplace_back("-c");
  for (const char* name : {"cuda.cu", "plain.c"}) {
    words.push_back(JoinPath(scratch.path(), name));
    CUBINET_RETURN_IF_ERROR(ReplaceOwnFile(words.back(), ""));
  }
  CUBINET_ASSIGN_OR_RETURN(const DryRun run, DryRun::Of(nvcc, words, scratch.path()));
  if (!run.no_compile.empty()) {
    words.insert(words.begin(), {nvcc, "--dryrun"});
    const std::string said = RunProgram(words, OwnVariables()).value_or(Printed()).err;
    return Rejected(nvcc,
                    " would not compile: ", said.substr(said.rfind('\n', said.size() - 2) + 1));
  }
  absl::StatusOr<Recipe> recipe = Recipe::Of(run, Recipe::Host::kServed, scratch.path(), cache);
  if (recipe.ok()) return recipe;
  host_problem = std::string(recipe.status().message());
  return Recipe::Of(run, Recipe::Host::kLocal, scratch.path(), cache);
}

}  // namespace

absl::Status UploadToolFile(Session& session, const std::string& path, const Digest& digest,
                            const Digest& route) {
  // Otherwise each call of a cold `make -j256` would read and send 200 MB at once.
  const std::string lock_path = ClientCachePath(session.settings().cache_dir, "locks", digest);
  if (session.cache().Create().ok()) CreateDirectories(ParentOf(lock_path)).IgnoreError();
  const absl::StatusOr<Fd> turn = LockFile(lock_path);
  CUBINET_ASSIGN_OR_RETURN(const bool is_there, session.server().HasContent(digest, route));
  if (is_there) return absl::OkStatus();
  absl::StatusOr<std::string> content = ReadFile(path, kMaxInputBytes);
  if (!content.ok()) return CannotServe("a tool is unreadable or too large", path);
  // The server refuses content that has changed since it was hashed.
  const File file{.digest = digest, .content = std::make_shared<std::string>(*std::move(content))};
  return session.server().Upload({file}, route, /*all=*/true);
}

absl::StatusOr<std::vector<PushedTool>> PushTools(Session& session, const std::string& nvcc,
                                                  const CommandWords& options,
                                                  std::string& host_problem) {
  const absl::StatusOr<Recipe> recipe =
      RecipeOfSamples(nvcc, options, session.cache(), host_problem);
  if (!recipe.ok()) return Rejected(recipe.status().message());
  std::vector<PushedTool> pushed;
  for (const v1::Plan::Tool& tool : recipe->plan.tools()) {
    const File description = File::FromContent("", ToolDescription(tool));
    const Release release{ToolRelease(tool), description.digest};
    std::vector<Digest> digests;
    for (const std::string& bytes : tool.files()) digests.push_back(DigestFromBytes(bytes));
    // The first try shows whether this role may pin at all, before 200 MB are sent.
    absl::Status pinned = session.server().Pin(release, digests);
    if (absl::IsNotFound(pinned)) {
      const Digest route = release.name.Route();
      for (const std::string& bytes : tool.files())
        CUBINET_RETURN_IF_ERROR(
            UploadToolFile(session, recipe->tool_paths.at(bytes), DigestFromBytes(bytes), route));
      CUBINET_RETURN_IF_ERROR(session.server().Upload({description}, route, /*all=*/true));
      pinned = session.server().Pin(release, digests);
    }
    CUBINET_RETURN_IF_ERROR(pinned);
    pushed.push_back({recipe->tool_paths.at(tool.files(1)), release.name});
  }
  return pushed;
}

}  // namespace cubinet
