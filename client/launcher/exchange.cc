#include "client/launcher/exchange.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/call_log/call_log.h"
#include "client/launcher/file_macro.h"
#include "client/launcher/host_compiler.h"
#include "client/launcher/module_id.h"
#include "client/launcher/step_variables.h"
#include "client/launcher/tool_upload.h"
#include "client/sources/header_names.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/types/key_builder.h"
#include "plan/included_files.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

using Outcome = v1::RunPlanResponse::Step;

// Each #include of a name that the scan cannot work out takes two.
constexpr int kMaxRounds = 64;
constexpr int kMaxLosses = 3;
// GCC includes the first by itself, and the code that nvcc generates the others.
constexpr std::array kImpliedHeaders = {"stdc-predef.h", "crt/host_runtime.h",
                                        "fatbinary_section.h"};

// The server knows no time zone, so it gets the number that reads the same in UTC.
int64_t AsLocal(time_t when) {
  tm parts{};
  localtime_r(&when, &parts);
  return when + parts.tm_gmtoff;
}

// The calls of one `make -j` share a session, and so take one turn on the server.
std::string BuildName() { return absl::StrCat(HostName(), ":build:", getsid(0)); }

// It neither climbs out of its folder nor enters a hidden one, such as .ssh.
bool IsPlainName(const std::string& relative) { return !absl::StrContains("/" + relative, "/."); }

// Many projects have a utils.cu, and few put its object in the same place.
std::string NameOfPlan(const Recipe& recipe, const std::string& folder) {
  const std::string output = NormalizePath(JoinPath(folder, recipe.first_output()));
  return absl::StrCat(recipe.sources.empty() ? "" : BaseName(recipe.sources[0]), " -> ",
                      PathBelow(folder, output).value_or(BaseName(output)));
}

void NoteRuns(double start, Served& served) {
  const v1::RunPlanResponse& response = served.response;
  for (int i = 0; i < response.steps_size(); ++i) {
    if (response.steps(i).state() == Outcome::STATE_RAN)
      served.starts[i] = start + response.steps(i).start();
  }
  if (!response.miss_reasons().empty())
    served.miss_reasons = {response.miss_reasons().begin(), response.miss_reasons().end()};
}

}  // namespace

Exchange::Exchange(const Recipe& recipe, LocalFiles& files, Session& session, std::string base)
    : recipe_(recipe),
      files_(files),
      session_(session),
      base_(std::move(base)),
      searched_folders_(recipe.compiler.empty()
                            ? std::vector<std::string>()
                            : SearchedFolders(recipe.compiler, recipe.variables)),
      scan_(files, searched_folders_) {
  for (const Recipe::Output& output : recipe.outputs) wanted_.push_back(output.number);
  ScanSources();
  // Only where the server preprocesses does it see all uses of a path.
  if (recipe.is_all_preprocessed) relocation_ = Relocation(recipe, searched_folders_, files, base_);
  for (const std::string& source : recipe.sources) {
    const FileNode* node = source[0] == '/' ? files.Follow(source) : nullptr;
    const auto entry = node != nullptr ? files.Offer(*node).value_or(nullptr) : nullptr;
    if (entry != nullptr && SurelyNamesItself(*entry->content, scan_.macros()))
      relocation_.PinNamed(source);
  }
  if (scan_.compares_times()) clock_ = std::time(nullptr);
  has_own_module_id_ = MayNeedOwnModuleId(recipe, files);
  KeyBuilder route("plan-route/1");
  for (const std::string& source : recipe.sources) route.Add("source", BaseName(source));
  route_ = route.Finish();
}

void Exchange::ScanSources() {
  for (const std::string& folder : searched_folders_) files_.Follow(folder);
  for (const std::string& source : recipe_.sources) scan_.AddFile(source);
  const CommandWords& words = recipe_.compiler;
  for (const char* name : kImpliedHeaders) {
    if (!words.empty()) scan_.AddHeader(name);
  }
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i - 1] == "-include" || words[i - 1] == "-imacros") scan_.AddHeader(words[i]);
    if (words[i - 1] == "-D") scan_.AddMacro(words[i]);
  }
  scan_.Run();
}

void Exchange::Give(uint32_t number, std::string content) {
  for (const v1::IncludedFile& file : IncludedFiles(content)) {
    if (const FileNode* node = files_.Follow(file.path()); node != nullptr)
      files_.Offer(*node).IgnoreError();
  }
  given_[number] = File::FromContent("", std::move(content));
}

void Exchange::AddNodes(v1::Plan& plan) const {
  std::map<std::string_view, std::vector<int64_t>> times;
  for (const LocalFiles::Entry* entry : files_.Known()) {
    FileNode& node = *plan.add_nodes();
    node = entry->node;
    node.set_path(relocation_.ToPlan(node.path()));
    node.set_link_target(relocation_.ToPlan(node.link_target()));
    if (node.kind() != FileNode::KIND_FILE) continue;
    node.set_mtime(clock_ ? AsLocal(node.mtime()) : 0);
    if (clock_ || !entry->says_once) continue;
    // Times differ on every machine, so equal files get a number for each time that they have.
    std::vector<int64_t>& known = times[entry->node.digest()];
    if (std::ranges::count(known, entry->node.mtime()) == 0) known.push_back(entry->node.mtime());
    node.set_mtime(1 + (std::ranges::find(known, entry->node.mtime()) - known.begin()));
  }
}

v1::Plan Exchange::MakePlan() const {
  v1::Plan plan = recipe_.plan;
  for (v1::Plan::Step& step : *plan.mutable_steps()) {
    for (std::string& argument : *step.mutable_arguments()) argument = relocation_.ToPlan(argument);
  }
  plan.set_folder(relocation_.ToPlan(files_.folder()));
  plan.set_placeholders(relocation_.moved());
  plan.set_name(NameOfPlan(recipe_, files_.folder()));
  plan.mutable_wanted()->Assign(wanted_.begin(), wanted_.end());
  for (const auto& [number, file] : given_)
    (*plan.mutable_given())[number] = std::string(file.digest.bytes());

  auto& variables = *plan.mutable_variables();
  for (const auto& [name, value] : VariablesForSteps(recipe_.variables))
    variables[name] = relocation_.ToPlan(value);
  if (clock_) variables[kClockVariable] = absl::StrCat(AsLocal(*clock_));
  // Compilers prefer this spelling of the working directory, which may lead through a link.
  const std::string spelled = recipe_.variables.contains("PWD") ? recipe_.variables.at("PWD") : "";
  const FileNode* folder = plan.folder() == files_.folder() ? files_.Follow(spelled) : nullptr;
  if (folder != nullptr && folder->path() == files_.folder() && spelled != files_.folder())
    variables["PWD"] = spelled;
  if (has_own_module_id_) {
    GiveOwnModuleId(recipe_, relocation_, files_, base_, plan);
  } else {
    GiveSharedModuleId(plan);
  }
  AddNodes(plan);
  return plan;
}

absl::Status Exchange::Upload(const v1::RunPlanResponse& response) {
  std::map<std::string_view, std::shared_ptr<const std::string>> contents;
  for (const LocalFiles::Entry* entry : files_.Known())
    contents[entry->node.digest()] = entry->content;
  for (const auto& [number, file] : given_)
    contents[{file.digest.bytes().data(), Digest::kSize}] = file.content;
  std::vector<File> files;
  for (const std::string& digest : response.missing()) {
    const auto tool = recipe_.tool_paths.find(digest);
    if (tool == recipe_.tool_paths.end()) {
      files.push_back({.digest = DigestFromBytes(digest), .content = contents[digest]});
      continue;
    }
    CUBINET_RETURN_IF_ERROR(
        UploadToolFile(session_, tool->second, DigestFromBytes(digest), route_));
  }
  return files.empty() ? absl::OkStatus() : session_.server().Upload(files, route_, /*all=*/false);
}

// A server must get no file that the sources could not include, whatever it asks for.
absl::Status Exchange::OfferIfIncludable(const std::string& path) {
  const FileNode* file = files_.Follow(path);
  if (file == nullptr || file->kind() != FileNode::KIND_FILE || !file->digest().empty())
    return absl::OkStatus();
  std::vector<std::string> folders = searched_folders_;
  for (const std::string& source : recipe_.sources) folders.push_back(ParentOf(source));
  if (recipe_.variables.contains("NVVMIR_LIBRARY_DIR"))
    folders.push_back(recipe_.variables.at("NVVMIR_LIBRARY_DIR"));
  const bool lies_in_folder = std::ranges::any_of(folders, [&](const std::string& folder) {
    // A link in the folder may lead anywhere, as it could for an #include.
    const std::string start = folder == "." && path[0] != '/' ? "" : folder + "/";
    if (absl::StartsWith(path, start) && IsPlainName(path.substr(start.size()))) return true;
    const FileNode* node = files_.Follow(folder);
    const auto below = node != nullptr ? PathBelow(node->path(), file->path()) : std::nullopt;
    return below && IsPlainName(*below);
  });
  const bool is_named = std::ranges::any_of(recipe_.plan.steps(), [&](const v1::Plan::Step& step) {
    return std::ranges::any_of(step.arguments(), [&](const std::string& word) {
      return word == path || absl::EndsWith(word, "=" + path);
    });
  });
  if (!lies_in_folder && !is_named)
    return CannotServe("a step reads a file outside the include folders", path);
  return files_.Offer(*file).status();
}

Exchange::Changed Exchange::ReviewVariable(const v1::Plan& plan, const std::string& name) {
  if (plan.variables().contains(name)) return false;
  if (name == kClockVariable) {
    clock_ = std::time(nullptr);
    return true;
  }
  if (!recipe_.variables.contains(name) || IsIdleVariable(name)) return false;
  return CannotServe("a step reads a variable that is not sent", name);
}

Exchange::Changed Exchange::ReviewFiles(const v1::Plan& plan, const v1::RunPlanResponse& response) {
  PlanTree sent(plan);
  std::string differing;
  absl::Status refusal;
  for (const v1::Lookup& lookup : response.lookups()) {
    if (lookup.kind() == v1::Lookup::KIND_VARIABLE) continue;
    const std::string path = relocation_.FromPlan(lookup.name());
    const FileNode* there = sent.Follow(lookup.name());
    const FileNode* here = files_.Follow(path);
    if (there == nullptr && here == nullptr) continue;
    if (there != nullptr && here != nullptr && there->path() == relocation_.ToPlan(here->path()))
      continue;
    differing = path;
    const absl::Status offered = OfferIfIncludable(path);
    if (offered.ok() && LooksLikeCode(path)) scan_.AddFile(path);
    refusal.Update(offered);
  }
  if (differing.empty()) return false;
  scan_.Run();
  // With what was added, the steps may no longer look for what was refused.
  if (std::ssize(files_.Known()) > plan.nodes_size()) return true;
  CUBINET_RETURN_IF_ERROR(refusal);
  // The server had the file, so a placeholder has led it astray.
  if (relocation_.moved() == 0) return CannotServe("the server did not find a file", differing);
  relocation_.Pin(relocation_.moved());
  return true;
}

Exchange::Changed Exchange::Review(const v1::Plan& plan, const v1::RunPlanResponse& response) {
  bool changed = (response.reached_placeholders() & relocation_.moved()) != 0;
  for (const v1::Lookup& lookup : response.lookups()) {
    if (lookup.kind() != v1::Lookup::KIND_VARIABLE) continue;
    CUBINET_ASSIGN_OR_RETURN(const bool by_variable, ReviewVariable(plan, lookup.name()));
    changed = changed || by_variable;
  }
  CUBINET_ASSIGN_OR_RETURN(const bool by_files, ReviewFiles(plan, response));
  relocation_.Pin(response.reached_placeholders());
  if (changed || by_files) return true;
  for (int i = 0; i < response.steps_size(); ++i) {
    if (response.steps(i).inexact().empty()) continue;
    const std::string& tool = ToolOf(plan, plan.steps(i)).name();
    return CannotServe("a step does what the server cannot",
                       absl::StrCat(tool, " ", response.steps(i).inexact()));
  }
  return false;
}

// Hints come from other sources' traces. So a hinted file is shown only by its digest, and stays in
// the plan only if the steps of this source are then found to have read it.
Exchange::Changed Exchange::TryHints(const v1::RunPlanResponse& hinting) {
  std::set<const FileNode*> hinted;
  for (const std::string& hint : hinting.hints()) {
    const std::string path = relocation_.FromPlan(hint);
    const FileNode* node = files_.Follow(path);
    if (node != nullptr && node->digest().empty() && OfferIfIncludable(path).ok())
      hinted.insert(node);
  }
  std::erase_if(hinted, [](const FileNode* node) { return node->digest().empty(); });
  if (hinted.empty()) return false;
  v1::RunPlanRequest look;
  look.set_only_look(true);
  look.set_had_hints(true);
  *look.mutable_plan() = MakePlan();
  CUBINET_ASSIGN_OR_RETURN(const v1::RunPlanResponse found,
                           session_.server().RunPlan(look, route_));
  const size_t count = hinted.size();
  for (const v1::Lookup& lookup : found.lookups())
    hinted.erase(files_.Follow(relocation_.FromPlan(lookup.name())));
  for (const FileNode* unread : hinted) files_.Withdraw(*unread);
  return hinted.size() < count;
}

absl::Status Exchange::FetchOutputs(Served& served) {
  for (v1::RunPlanResponse::Output& output : *served.response.mutable_outputs()) {
    const Digest digest = DigestFromBytes(output.digest());
    std::string& content = served.contents[output.number()];
    content = std::move(*output.mutable_content());
    if (Digest::Of(content) == digest) continue;
    CUBINET_ASSIGN_OR_RETURN(content, session_.server().Fetch(digest, route_));
  }
  return absl::OkStatus();
}

Exchange::Changed Exchange::ReviewOutputs(const Served& served) {
  bool changed = false;
  for (const Recipe::Output& output : recipe_.outputs) {
    const auto content = served.contents.find(output.number);
    if (content == served.contents.end() || output.alias.empty()) continue;
    if (output.is_object && absl::StrContains(content->second, kOutputMark))
      return CannotServe("the object names its own path");
    const uint32_t shown = PlaceholdersIn(content->second) & relocation_.hidden();
    const bool needs_id =
        output.is_object && !has_own_module_id_ && ExportsModuleId(content->second);
    relocation_.Pin(shown);
    has_own_module_id_ = has_own_module_id_ || needs_id;
    changed = changed || shown != 0 || needs_id;
  }
  return changed;
}

void Exchange::Restore(v1::RunPlanResponse& response) const {
  std::vector<std::pair<std::string, std::string>> names;
  for (const Recipe::Output& output : recipe_.outputs) {
    if (!output.alias.empty()) names.emplace_back(output.alias, output.path);
  }
  for (Outcome& step : *response.mutable_steps()) {
    for (std::string* text : {step.mutable_out(), step.mutable_err()})
      *text = absl::StrReplaceAll(relocation_.FromPlan(*text), names);
  }
  for (v1::Lookup& lookup : *response.mutable_lookups())
    lookup.set_name(relocation_.FromPlan(lookup.name()));
  for (v1::IncludedFile& file : *response.mutable_included())
    file.set_path(relocation_.FromPlan(file.path()));
}

absl::StatusOr<Served> Exchange::Run(bool only_look) {
  Served served;
  v1::RunPlanRequest request;
  request.set_client(BuildName());
  request.set_only_look(only_look);
  for (int round = 0, losses = 0; round < kMaxRounds; ++round) {
    *request.mutable_plan() = MakePlan();
    const double start = TimeNow();
    absl::StatusOr<v1::RunPlanResponse> response = session_.server().RunPlan(request, route_);
    // Something was evicted in mid-run, and the next round will say what.
    if (absl::IsNotFound(response.status()) && ++losses < kMaxLosses) continue;
    CUBINET_ASSIGN_OR_RETURN(served.response, std::move(response));
    if (!served.response.hints().empty()) {
      CUBINET_ASSIGN_OR_RETURN(const bool helped, TryHints(served.response));
      request.set_had_hints(!helped);
      continue;
    }
    if (!served.response.missing().empty()) {
      CUBINET_RETURN_IF_ERROR(Upload(served.response));
      continue;
    }
    if (served.response.steps_size() != recipe_.plan.steps_size())
      return absl::DataLossError(session_.server().Name() + " has answered for other steps");
    NoteRuns(start, served);

    const uint32_t moved = relocation_.moved();
    CUBINET_ASSIGN_OR_RETURN(bool changed, Review(request.plan(), served.response));
    if (!changed) {
      served.contents.clear();
      CUBINET_RETURN_IF_ERROR(FetchOutputs(served));
      CUBINET_ASSIGN_OR_RETURN(changed, ReviewOutputs(served));
    }
    // With other paths the steps have other keys, and so other hints.
    if (relocation_.moved() != moved) request.set_had_hints(false);
    if (changed) continue;
    Restore(served.response);
    served.used_clock = clock_.has_value();
    return served;
  }
  return CannotServe("macros name too many headers");
}

}  // namespace cubinet
