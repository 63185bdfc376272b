#include "client/agent/nvrtc_stand_in.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "client/agent/steady_name.h"
#include "client/launcher/programs.h"
#include "client/stand_ins/outcome_counts.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// Each round finds at least one header that the scan has missed.
constexpr int kMaxRounds = 64;

// An option without its dashes and its value.
std::string NameOf(absl::string_view option) {
  option = absl::StripAsciiWhitespace(option);
  while (absl::ConsumePrefix(&option, "-")) {
  }
  return std::string(option.substr(0, option.find_first_of("= ")));
}

bool HasOption(const NvrtcCall& call, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(call.options, [&](const std::string& option) {
    return std::ranges::count(names, NameOf(option)) != 0;
  });
}

// All other options go to the server's NVRTC, also those of later releases.
absl::Status CheckCanBeServed(const NvrtcCall& call) {
  if (HasOption(call, {"pch", "create-pch", "use-pch"}))
    return CannotServe("NVRTC is to keep precompiled headers");
  if (HasOption(call, {"time", "fdevice-time-trace"}))
    return CannotServe("NVRTC is to report on its own run");
  for (const auto& [name, value] : OwnVariables()) {
    if (name.starts_with("LIBNVVM_") || name.starts_with("NVVM_") || name.starts_with("__NVRTC"))
      return CannotServe("NVRTC may read a variable that is not sent", name);
  }
  return absl::OkStatus();
}

Request RequestOf(NvrtcCall call, const HeaderSearch& search, const NvrtcHeaders::Files& files,
                  const SteadyName& name) {
  std::map<std::string, File> headers;
  for (const auto& [local_spelling, local_file] : files) {
    File file = local_file;
    file.path = name.ToServer("/" + file.path).substr(1);
    // An -I may lead below the temporary folder too, and keeps its spelling.
    const auto is_searched = [&](const std::string& folder) {
      return local_spelling.starts_with(TidySpelling(folder));
    };
    Fields spellings = {name.ToServer(local_spelling)};
    if (std::ranges::any_of(search.folders, is_searched) || search.also.contains(local_spelling))
      spellings.push_back(local_spelling);
    for (const std::string& spelling : spellings) {
      if (spelling != "/" + file.path) call.aliases[spelling] = file.path;
    }
    headers.emplace(file.path, file);
  }
  if (!call.name.empty()) call.name[0] = name.ToServer(call.name[0]);
  Request request{.sources = {File::FromContent("program", call.Encode())}};
  request.sources[0].format = Format::kNvrtcCall;
  for (auto& [path, header] : headers) request.headers.push_back(std::move(header));
  return request;
}

// Compares what NVRTC saw on the server with this machine's disk, and mends the guess where they
// differ. Gives whether the server must be asked again.
absl::StatusOr<bool> Review(const NvrtcResult& result, const NvrtcHeaders::Files& files,
                            const SteadyName& name, HeaderSearch& search, NvrtcHeaders& headers) {
  bool is_stale = false;
  for (const std::string& read : result.read) {
    const std::string spelling = name.FromServer(read);
    auto file = files.find(spelling);
    // The server also knows each file by its real path.
    if (file == files.end())
      file = std::ranges::find_if(
          files, [&](const auto& each) { return "/" + each.second.path == spelling; });
    is_stale =
        is_stale || file == files.end() ||
        !headers.IsCurrent(JoinPath(search.working_directory, spelling), file->second.digest);
  }
  bool has_grown = false;
  for (const std::string& absent : result.absent) {
    const std::string spelling = name.FromServer(absent);
    if (name.IsSource(absent) || !IsFile(JoinPath(search.working_directory, spelling))) continue;
    if (!search.MayInclude(spelling))
      return CannotServe("NVRTC reads a file outside the include folders", spelling);
    if (!headers.Knows(spelling)) {
      is_stale = true;
    } else if (!search.also.insert(spelling).second) {
      return CannotServe("a header is unreadable or too large", spelling);
    }
    has_grown = true;
  }
  if (is_stale) headers.Forget();
  return is_stale || has_grown;
}

}  // namespace

// A library that is loaded stays the same, whatever becomes of its file.
const ReplacedTool& NvrtcStandIn::ToolAt(const std::string& library) {
  if (!tools_.contains(library))
    tools_[library] = ReplacedTool::At(session_, RealPath(library).value_or(library));
  return tools_[library];
}

absl::StatusOr<NvrtcResult> NvrtcStandIn::Ask(const ReplacedTool& tool, NvrtcCall call,
                                              LoggedCall& logged) {
  CUBINET_RETURN_IF_ERROR(CheckCanBeServed(call));
  // A debugger must find the source, so there even a temporary name stays.
  const bool is_debug = HasOption(call, {"G", "device-debug"});
  const SteadyName name = is_debug ? SteadyName() : SteadyName(call);
  // Line info names the working directory, and so does NVVM's IR in any form.
  if (is_debug || HasOption(call, {"lineinfo", "generate-line-info", "dlto", "dlink-time-opt",
                                   "gen-opt-lto", "optix-ir"}))
    call.folder = logged.folder;
  HeaderSearch search = HeaderSearch::Of(call, logged.folder);
  // CuPy has removed its temporary folder by now. Each new name would cost a scan.
  if (!IsDirectory(JoinPath(logged.folder, search.source_folder)))
    search.source_folder = "/nonexistent";

  logged.outcome = CallOutcome::kHit;
  for (int round = 0; round < kMaxRounds; ++round) {
    const std::shared_ptr<const NvrtcHeaders::Files> files = headers_.Guess(search);
    const Result served = CompileWith(session_, tool, RequestOf(call, search, *files, name));
    CUBINET_RETURN_IF_ERROR(served.artifact.status());
    std::optional<NvrtcResult> result = NvrtcResult::Decode(served.artifact->content);
    if (!result) return absl::InternalError("the server's answer is no result of NVRTC");
    if (!served.hit) {
      logged.outcome = CallOutcome::kMiss;
      logged.reasons = {"the server has not seen this program"};
    }
    CUBINET_ASSIGN_OR_RETURN(const bool again, Review(*result, *files, name, search, headers_));
    if (again) continue;
    if (!result->inexact.empty())
      return CannotServe("NVRTC does what the server cannot", result->inexact);
    std::string& log = result->outputs[kNvrtcLogGetter].bytes;
    log = name.InText(log);
    result->read.clear();
    result->absent.clear();
    return *std::move(result);
  }
  return CannotServe("macros name too many headers");
}

absl::Status NvrtcStandIn::GoLocal(const absl::Status& reason, LoggedCall& logged) {
  logged.outcome = CallOutcome::kLocal;
  logged.reasons = {std::string(reason.message())};
  CountOutcome(session_.settings().cache_dir, OutcomeOf(reason), "nvrtc: " + logged.reasons[0]);
  if (StrictFromEnvironment()) {
    logged.status = kNvrtcInternalError;
    return Rejected("cubinet: error: CUBINET_STRICT forbids a local run, and ", reason.message());
  }
  const char* loss = session_.recorder().is_on() ? ", and is not recorded" : "";
  if (!std::exchange(has_warned_, true))
    std::cerr << absl::StrCat("cubinet: warning: NVRTC runs locally", loss, ": ", reason.message(),
                              "\n");
  return absl::NotFoundError("");
}

absl::StatusOr<std::string> NvrtcStandIn::Serve(const std::string& library,
                                                const std::string& folder,
                                                const std::string& why_local,
                                                const std::string& call) {
  std::optional<NvrtcCall> decoded = NvrtcCall::Decode(call);
  if (!decoded) return absl::NotFoundError("");
  LoggedCall logged{.tool = "nvrtc", .folder = folder, .start = TimeNow()};
  logged.source = decoded->name.empty() ? "" : decoded->name[0];
  const absl::StatusOr<NvrtcResult> result = why_local.empty()
                                                 ? Ask(ToolAt(library), *std::move(decoded), logged)
                                                 : CannotServe(why_local);
  absl::StatusOr<std::string> answer = absl::UnknownError("");
  if (result.ok()) {
    CountOutcome(session_.settings().cache_dir, Outcome::kServed, "");
    logged.status = result->status;
    answer = result->Encode();
  } else {
    answer = GoLocal(result.status(), logged);
  }
  logged.seconds = TimeNow() - logged.start;
  if (const std::string log = LogFromEnvironment(); !log.empty())
    AppendToLog(log, logged).IgnoreError();
  return answer;
}

}  // namespace cubinet
