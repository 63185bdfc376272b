#include "client/agent/agent.h"

#include <unistd.h>

#include <csignal>
#include <map>

#include "client/agent/links.h"
#include "client/agent/nvrtc_stand_in.h"
#include "client/call_log/call_log.h"
#include "client/fetcher/fetcher.h"
#include "client/runtime/status_codes.h"
#include "client/stand_ins/replaced_tool.h"
#include "core/base/environment.h"
#include "core/base/field_socket.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"

namespace cubinet {
namespace {

// NotFound is "none".
using Answer = absl::StatusOr<std::string>;

ClientSettings AgentsSettings() {
  ClientSettings settings = ClientSettings::FromEnvironment();
  settings.idle_timeout = kProgramsPatience;
  return settings;
}

std::string ForLoader(const Answer& answer) {
  const std::string status(1, static_cast<char>(ToRuntimeCode(answer.status().code())));
  return absl::StrCat(status, answer.ok() ? absl::string_view(*answer) : answer.status().message());
}

class Agent {
 public:
  Answer AnswerTo(const Fields& asked) {
    const auto is = [&](const char* name, size_t count) {
      return asked.size() == count + 1 && asked[0] == name;
    };
    if (is("nvrtc", 4)) return nvrtc_.Serve(asked[1], asked[2], asked[3], asked[4]);
    if (is("get", 3)) return Get(asked[1], asked[2], asked[3]);
    if (is("put", 3)) return Put(asked[1], asked[2], asked[3]);
    if (is("index", 3))
      return ForLoader(
          DownloaderFor(asked[1]).IndexForLoader(asked[2], /*refresh=*/false, asked[3]));
    if (is("code", 3)) return ForLoader(Code(asked[1], asked[2], asked[3]));
    if (is("digest", 1)) return ReplacedTool::At(session_, asked[1]).digest.Hex();
    if (is("toolchain", 1))
      return FindToolchainWith(session_, ReplacedTool::At(session_, asked[1]));
    if (is("ptxas", 2)) return Links(asked[1]).AddPtxas(asked[2]);
    if (is("libnvrtc", 2)) return Links(asked[1]).AddNvrtc(asked[2]);
    if (is("needed-nvrtc", 1)) return NvrtcLoadedBy(asked[1]);
    return Rejected("this release of Cubinet does not know the question");
  }

 private:
  Answer Get(const std::string& space, const std::string& key, const std::string& user) {
    CUBINET_ASSIGN_OR_RETURN(const OpaqueName name, OpaqueName::Of(space, key));
    LoggedCall call{.tool = user, .source = key, .outcome = CallOutcome::kHit, .start = TimeNow()};
    std::optional<std::string> prefetched = session_.cache().GetEntry(name.RecordKey());
    call.from_client = prefetched.has_value();
    Answer content = prefetched ? *std::move(prefetched) : session_.server().GetEntry(name);
    if (content.ok()) {
      session_.recorder().AddEntry(name);
    } else if (absl::IsNotFound(content.status())) {
      call.outcome = CallOutcome::kMiss;
      call.reasons = {"the namespace has no such entry: " + name.space()};
    } else {
      call.outcome = CallOutcome::kLocal;
      call.reasons = {std::string(content.status().message())};
    }
    call.seconds = TimeNow() - call.start;
    if (!log_.empty()) AppendToLog(log_, call).IgnoreError();
    return content;
  }

  Answer Put(const std::string& space, const std::string& key, const std::string& content) {
    CUBINET_ASSIGN_OR_RETURN(const OpaqueName name, OpaqueName::Of(space, key));
    CUBINET_RETURN_IF_ERROR(session_.server().PutEntry(name, File::FromContent("", content)));
    session_.recorder().AddEntry(name);
    return "";
  }

  Answer Code(const std::string& mirrors, const std::string& digest_text,
              const std::string& key_text) {
    CUBINET_ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(digest_text));
    CUBINET_ASSIGN_OR_RETURN(const Digest key, Digest::FromHex(key_text));
    return DownloaderFor(mirrors).Code(digest, key);
  }

  // A program cannot compile these itself, so they get the patience of any other fetcher.
  Downloader& DownloaderFor(const std::string& mirrors) {
    const FetcherSettings settings{.mirror = mirrors};
    return fetchers_.try_emplace(mirrors, settings, Manifest()).first->second.downloader();
  }

  std::map<std::string, Fetcher> fetchers_;
  const std::string log_ = LogFromEnvironment();
  Session session_{AgentsSettings(), {.pause = kOutagePause}};
  NvrtcStandIn nvrtc_{session_};
};

}  // namespace

int RunAgent() {
  const pid_t child = fork();
  if (child != 0) return child > 0 ? 0 : 1;
  // A Ctrl-C is for the program, which may well go on.
  setsid();
  signal(SIGCHLD, SIG_DFL);
  CloseFrom(STDERR_FILENO + 1);
  Agent& agent = *new Agent();
  while (const std::optional<Fields> asked = ReceiveFields(STDIN_FILENO)) {
    Answer answer = agent.AnswerTo(*asked);
    Fields reply = {"error", std::string(answer.status().message())};
    if (absl::IsNotFound(answer.status())) reply[0] = "none";
    if (answer.ok()) reply = {"ok", *std::move(answer)};
    SendFields(STDIN_FILENO, reply);
  }
  return 0;
}

}  // namespace cubinet
