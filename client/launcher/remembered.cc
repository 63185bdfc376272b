#include "client/launcher/remembered.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/bundle/code_cache.h"
#include "client/launcher/step_variables.h"
#include "client/sources/file_stamps.h"
#include "client/sources/source_cache.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/types/key_builder.h"
#include "cubinet/stored/plans.pb.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

// These change from one run of a build to the next, and neither nvcc nor GCC's driver reads them.
constexpr std::array kVolatileVariables = {
    "_",         "OLDPWD",       "SHLVL",        "MAKEFLAGS",   "MFLAGS",
    "MAKELEVEL", "MAKE_TERMOUT", "MAKE_TERMERR", "CUBINET_LOG", "CUBINET_STRICT"};

// These ask the machine, or have GCC's driver read a file or search a folder.
bool HasHiddenInput(const std::string& word) {
  for (const absl::string_view part : absl::StrSplit(word, absl::ByAnyChar(",= \"'"))) {
    const auto starts = [&](const char* start) { return absl::StartsWith(part, start); };
    if (part == "native" ||
        std::ranges::any_of(std::array{"native+", "@", "-specs", "--specs", "-B"}, starts))
      return true;
  }
  // The shell that runs a step expands these.
  return word.find_first_of("*?$") != std::string::npos;
}

bool StillHolds(const stored::PlanResult::Seen& seen, Stamper& stamper) {
  const FileNode& node = seen.node();
  if (node.kind() == FileNode::KIND_FILE && !seen.stamp().empty() &&
      stamper.Of(node.path()) == seen.stamp())
    return true;
  const LocalFiles::Entry now = LookAt(node.path());
  if (!now.exists || now.node.kind() != node.kind() || now.node.link_target() != node.link_target())
    return false;
  if (node.kind() != FileNode::KIND_FILE) return true;
  return now.is_regular && (node.mtime() == 0 || node.mtime() == now.node.mtime()) &&
         HasDigest(node.path(), DigestFromBytes(node.digest()));
}

void AddSeen(const std::set<const LocalFiles::Entry*>& passed, stored::PlanResult& kept) {
  std::vector<const LocalFiles::Entry*> entries(passed.begin(), passed.end());
  // Stamper is quicker folder by folder.
  std::ranges::sort(entries, std::less(),
                    [](const auto* entry) -> const std::string& { return entry->node.path(); });
  std::map<std::string_view, int> copies;
  for (const LocalFiles::Entry* entry : entries)
    copies[entry->node.digest()] += entry->says_once ? 1 : 0;
  for (const LocalFiles::Entry* entry : entries) {
    const FileNode& node = entry->node;
    if (!entry->exists) {
      kept.add_absent(node.path());
      continue;
    }
    stored::PlanResult::Seen& seen = *kept.add_seen();
    *seen.mutable_node() = node;
    // A file's time matters only beside an equal file.
    if (copies[node.digest()] < 2) seen.mutable_node()->clear_mtime();
    if (entry->content) seen.set_stamp(TrustedStamp(node.path(), DigestFromBytes(node.digest())));
  }
}

}  // namespace

std::optional<Digest> CommandKey(const std::string& nvcc, const NvccLine& line,
                                 const std::string& folder, const Variables& variables) {
  if (std::ranges::any_of(line.all_words, HasHiddenInput)) return std::nullopt;
  KeyBuilder key("nvcc-command/1");
  key.Add("host", HostName()).Add("cubinet", FileStamp("/proc/self/exe")).Add("folder", folder);
  key.Add("nvcc", nvcc).Add("word", line.all_words).Add("options file", line.options_files);
  for (const auto& [name, value] : variables) {
    if (std::ranges::count(kVolatileVariables, name) == 0)
      key.Add("name", name).Add("value", value);
  }
  return key.Finish();
}

Digest PlanKey(const NvccLine& line, const DryRun& run, const Recipe& recipe,
               const std::string& folder, const std::string& base) {
  KeyBuilder key("nvcc-plan/1");
  // Stamps hold inode numbers, which mean nothing on another machine that shares the cache.
  key.Add("host", HostName()).Add("cubinet", FileStamp("/proc/self/exe"));
  key.Add("folder", folder).Add("base", base).Add("word", line.all_words);
  key.Add("plan", recipe.plan.SerializeAsString())
      .Add("messages", run.messages)
      .Add("depfile", run.depfile);
  for (const Recipe::Output& output : recipe.outputs) key.Add("output", output.path);
  for (const auto& [name, value] : VariablesForSteps(recipe.variables))
    key.Add("name", name).Add("value", value);
  key.Add("spelled folder", recipe.variables.contains("PWD") ? recipe.variables.at("PWD") : "");
  return key.Finish();
}

std::optional<Digest> RecallPlanKey(const ClientCache& cache, const Digest& command_key) {
  stored::PlannedCommand planned;
  const std::optional<std::string> bytes = cache.GetCommand(command_key);
  if (!bytes || !planned.ParseFromString(*bytes)) return std::nullopt;
  for (const stored::PlannedCommand::Guard& guard : planned.guards()) {
    if (FileStamp(guard.path()) != guard.stamp()) return std::nullopt;
  }
  return DigestFromBytes(planned.plan_key());
}

void RememberPlanKey(const ClientCache& cache, const Digest& command_key, const std::string& nvcc,
                     const Recipe& recipe, const Digest& plan_key) {
  const auto here = recipe.variables.find("_HERE_");
  if (recipe.deciding_files.empty() || here == recipe.variables.end()) return;
  // Otherwise `nvcc` is a wrapper.
  if (FileStamp(JoinPath(here->second, "nvcc")) != FileStamp(nvcc)) return;
  std::set<std::string> paths(recipe.deciding_files.begin(), recipe.deciding_files.end());
  paths.insert({nvcc, JoinPath(here->second, "nvcc.profile"), "/etc/ld.so.cache"});
  stored::PlannedCommand planned;
  planned.set_plan_key(std::string(plan_key.bytes()));
  for (const std::string& path : paths) {
    stored::PlannedCommand::Guard& guard = *planned.add_guards();
    guard.set_path(path);
    guard.set_stamp(SettledStamp(path));
    // One that is young may have changed since the plan was made.
    if (guard.stamp() != FileStamp(path)) return;
  }
  cache.PutCommand(command_key, planned.SerializeAsString());
}

std::optional<RememberedResult> RecallResult(const ClientCache& cache, const Digest& plan_key,
                                             const Variables& variables) {
  stored::PlanResult kept;
  const std::optional<std::string> bytes = cache.GetPlan(plan_key);
  if (!bytes || !kept.ParseFromString(*bytes)) return std::nullopt;
  Stamper stamper;
  const auto is_set = [&](const std::string& name) { return variables.contains(name); };
  const auto holds = [&](const stored::PlanResult::Seen& seen) {
    return StillHolds(seen, stamper);
  };
  const auto is_absent = [&](const std::string& path) { return stamper.Of(path).empty(); };
  if (std::ranges::any_of(kept.unset_variables(), is_set) ||
      !std::ranges::all_of(kept.seen(), holds) || !std::ranges::all_of(kept.absent(), is_absent))
    return std::nullopt;

  RememberedResult result{{.out = kept.out(), .err = kept.err()}, kept.source(), kept.seconds()};
  for (const stored::PlanResult::Output& output : kept.outputs()) {
    absl::StatusOr<std::string> content =
        ReadCachedCode(cache.directory(), DigestFromBytes(output.digest()));
    if (!content.ok()) return std::nullopt;
    result.delivery.outputs.push_back({output.path(), *std::move(content), output.is_object()});
  }
  return result;
}

void RememberResult(const ClientCache& cache, const Digest& plan_key,
                    const RememberedResult& result, const v1::RunPlanResponse& response,
                    const Variables& variables, LocalFiles& files) {
  stored::PlanResult kept;
  std::vector<std::string> paths;
  for (const v1::Lookup& lookup : response.lookups()) {
    if (lookup.kind() != v1::Lookup::KIND_VARIABLE) {
      paths.push_back(lookup.name());
    } else if (!variables.contains(lookup.name()) && !IsIdleVariable(lookup.name())) {
      kept.add_unset_variables(lookup.name());
    }
  }
  AddSeen(files.PassedBy(paths), kept);
  for (const Delivery::Output& output : result.delivery.outputs) {
    const Digest digest = Digest::Of(output.content);
    cache.PutCode(digest, output.content);
    stored::PlanResult::Output& added = *kept.add_outputs();
    added.set_path(output.path);
    added.set_digest(std::string(digest.bytes()));
    added.set_is_object(output.is_object);
  }
  kept.set_out(result.delivery.out);
  kept.set_err(result.delivery.err);
  kept.set_source(result.source);
  kept.set_seconds(result.seconds);
  cache.PutPlan(plan_key, kept.SerializeAsString());
}

}  // namespace cubinet
