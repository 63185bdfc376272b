#include "client/stand_ins/stand_in.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <iostream>

#include "absl/strings/match.h"
#include "client/launcher/launcher.h"
#include "client/rpc/server_address.h"
#include "client/stand_ins/local_tool.h"
#include "client/stand_ins/outcome_counts.h"
#include "client/stand_ins/ptxas_stand_in.h"
#include "client/stand_ins/record_ptx.h"
#include "client/stand_ins/replaced_tool.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"

namespace cubinet {
namespace {

constexpr int kStrictRefused = 3;
constexpr int kNoProgram = 127;

ClientSettings SettingsFor(const std::string& path) {
  ClientSettings settings = ClientSettings::FromEnvironment();
  if (IsForOneProgram(path)) {
    settings.toolchain.clear();
    settings.idle_timeout = kProgramsPatience;
  }
  return settings;
}

class StandIn {
 public:
  StandIn(const std::string& path, const std::vector<std::string>& words)
      : path_(path),
        words_(words),
        call_{.tool = ToolOf(path), .folder = RealPath(".").value_or(""), .start = TimeNow()} {}

  int Run() {
    const absl::Status served = call_.tool == "ptxas"
                                    ? ServePtxas(session_, FindReplacedTool(path_), words_, call_)
                                    : ServeNvcc();
    if (!served.ok()) return RunLocal(served);
    if (call_.outcome == CallOutcome::kPassed) {
      Count(Outcome::kPassed);
      return Become(FindLocalTool(path_, named()));
    }
    Count(call_.outcome == CallOutcome::kHostLocal ? Outcome::kHostLocal : Outcome::kServed);
    return Finish(call_.status);
  }

 private:
  const std::string& named() const { return session_.settings().toolchain; }

  absl::Status ServeNvcc() {
    const std::string nvcc = FindLocalTool(path_, named());
    if (nvcc.empty()) return absl::FailedPreconditionError("there is no nvcc to say what to run");
    if (!absl::StrContains(BaseName(path_), "nvcc"))
      return CannotServe("the compiler is not nvcc", path_);
    WarnOfOtherToolchain(nvcc);
    Launcher launcher(session_, nvcc, words_,
                      is_strict_ ? Launcher::Mode::kStrict : Launcher::Mode::kRun, call_);
    CUBINET_RETURN_IF_ERROR(launcher.Run());
    if (session_.recorder().is_on() && call_.outcome != CallOutcome::kPassed && call_.status == 0)
      RecordPtx(session_, call_.source, launcher.assembled());
    return absl::OkStatus();
  }

  void WarnOfOtherToolchain(const std::string& program) const {
    if (!TakesToolchain(path_) || named().empty() ||
        !FindToolchainTool(call_.tool, named()).empty())
      return;
    std::cerr << absl::StrCat("cubinet: running ", program, " in place of ", named(),
                              "'s, which this machine lacks\n");
  }

  // An outage passes, but a wrong address or a missing token file would slow every build unseen.
  void WarnOfWrongSettings() const {
    if (session_.settings().server.empty()) return;
    const absl::Status address = ServerAddress::Of(session_.settings()).status();
    if (!absl::IsInvalidArgument(address)) return;
    std::cerr << absl::StrCat("cubinet: warning: compiling without the server: ", address.message(),
                              "\n");
  }

  void Count(Outcome outcome) const {
    const bool has_reason = outcome != Outcome::kServed && outcome != Outcome::kPassed;
    CountOutcome(session_.settings().cache_dir, outcome,
                 has_reason ? absl::StrCat(call_.tool, ": ", call_.reasons[0]) : "");
  }

  int RunLocal(const absl::Status& reason) {
    call_.outcome = CallOutcome::kLocal;
    call_.reasons = {std::string(reason.message())};
    call_.steps.clear();
    call_.cached_seconds = 0;
    Count(OutcomeOf(reason));
    if (is_strict_) {
      std::cerr << absl::StrCat("cubinet: error: CUBINET_STRICT forbids a local run, and ",
                                reason.message(), "\n");
      return Finish(kStrictRefused);
    }
    const std::string program = FindLocalTool(path_, named());
    if (program.empty())
      std::cerr << absl::StrCat("cubinet: the service did not run this: ", reason.message(), "\n");
    if (!program.empty()) WarnOfWrongSettings();
    if (!program.empty() && call_.tool == "ptxas") WarnOfOtherToolchain(program);
    if (session_.recorder().is_on() && call_.tool != "ptxas")
      std::cerr << absl::StrCat(
          "cubinet: warning: this compile is not recorded: ", reason.message(), "\n");
    return Become(program);
  }

  // Only a log needs this process to outlive the program.
  int Become(const std::string& program) {
    if (program.empty()) {
      std::cerr << absl::StrCat("cubinet: this machine has no ", call_.tool, "\n");
      return Finish(kNoProgram);
    }
    std::vector<std::string> arguments = words_;
    // nvcc finds its parts from this.
    arguments.insert(arguments.begin(), program);
    const pid_t child = log_.empty() ? -1 : fork();
    if (child > 0) return Finish(WaitForExit(child));
    if (child == 0) prctl(PR_SET_PDEATHSIG, SIGTERM);
    execv(program.c_str(), CStrings(arguments).data());
    std::perror(program.c_str());
    _exit(kNoProgram);
  }

  int Finish(int status) {
    if (log_.empty()) return status;
    call_.status = status;
    call_.seconds = TimeNow() - call_.start;
    if (const absl::Status logged = AppendToLog(log_, call_); !logged.ok())
      std::cerr << absl::StrCat("cubinet: warning: CUBINET_LOG: ", logged.message(), "\n");
    return status;
  }

  const std::string& path_;
  const std::vector<std::string>& words_;
  LoggedCall call_;
  const bool is_strict_ = StrictFromEnvironment();
  const std::string log_ = LogFromEnvironment();
  // Never destroyed: closing the connection takes longer than ending the process does.
  Session& session_ = *new Session(SettingsFor(path_), {.pause = kOutagePause});
};

}  // namespace

bool IsStandInName(const std::string& name) {
  return name == "ptxas" || name == "ptxas-blackwell" || name == "nvcc";
}

bool NamesCompiler(const std::string& word) {
  if (IsStandInName(BaseName(word))) return true;
  return absl::StrContains(word, '/') && IsFile(word) && access(word.c_str(), X_OK) == 0;
}

int RunStandIn(const std::string& path, const std::vector<std::string>& words) {
  return StandIn(path, words).Run();
}

}  // namespace cubinet
