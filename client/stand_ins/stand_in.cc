#include "client/stand_ins/stand_in.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/session/session.h"
#include "client/session/tasks.h"
#include "client/sources/source_tree.h"
#include "client/stand_ins/command.h"
#include "client/stand_ins/local_headers.h"
#include "client/stand_ins/local_tool.h"
#include "client/stand_ins/outcome_counts.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/outputs.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"
#include "core/base/subprocess.h"
#include "core/toolchain/host_compiler.h"

namespace cubinet {
namespace {

constexpr int kPtxasRefused = 255;
constexpr int kNoProgram = 127;

class StandIn {
 public:
  StandIn(const std::string& path, const std::vector<std::string>& words)
      : tool_(ToolOf(path)), words_(words), replaced_(FindReplacedTool(path)) {}

  int Run() {
    if (words_.size() == 1 && (words_[0] == "--version" || words_[0] == "-V")) return PrintBanner();
    absl::StatusOr<ToolCommand> command = Parse();
    if (!command.ok()) return RunLocal(Outcome::kOtherMode, command.status());
    const absl::StatusOr<Catalog> catalog = session_.toolchains().Current();
    if (!catalog.ok()) return RunLocal(Outcome::kNoServer, catalog.status());
    const absl::Status chosen = ChooseToolchain(*catalog, *command);
    if (chosen.ok()) return Serve(*command);
    const bool silent = absl::IsUnavailable(chosen) || absl::IsDeadlineExceeded(chosen);
    return RunLocal(silent ? Outcome::kNoServer : Outcome::kNoToolchain, chosen);
  }

 private:
  const std::string& named() const { return session_.settings().toolchain; }
  const std::string& cache_dir() const { return session_.settings().cache_dir; }
  // Otherwise the toolchain is the named one, or the server's default.
  bool MustMatch() const { return named().empty() && !replaced_.empty(); }

  absl::StatusOr<ToolCommand> Parse() const {
    if (tool_ == "ptxas") return ParsePtxasCommand(words_);
    // NVCC_PREPEND_FLAGS and the others that nvcc reads change what it does.
    for (const char* name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "PTXAS_FLAGS",
                             "CUDAFE_FLAGS", "INCLUDES", "CPATH", "CPLUS_INCLUDE_PATH"}) {
      if (!Variable(name).empty()) return Rejected("the variable ", name);
    }
    return ParseNvccCommand(words_);
  }

  int PrintBanner() {
    const auto catalog =
        MustMatch() ? Catalog() : session_.toolchains().Current().value_or(Catalog());
    const std::string name = catalog.Find(named()).value_or(ToolchainId()).name;
    for (const Catalog::Toolchain& entry : catalog.toolchains) {
      if (entry.id.name != name || !entry.tools.contains(tool_)) continue;
      std::cout << entry.tools.at(tool_).banner;
      return 0;
    }
    return Become(LocalTool());
  }

  absl::Status ChooseToolchain(const Catalog& catalog, ToolCommand& command) {
    std::map<std::string, Digest> wanted;
    if (tool_ == "nvcc") {
      std::string compiler = command.host_compiler;
      if (IsDirectory(compiler)) compiler = JoinPath(compiler, "gcc");
      compiler = (absl::StrContains(compiler, '/') ? RealPath(compiler) : FindOnPath(compiler))
                     .value_or(compiler);
      CUBINET_ASSIGN_OR_RETURN(command.task.options.host, HostOfCompiler(compiler));
      if (MustMatch())
        wanted["cc1plus"] = DigestOfTool(cache_dir(), FrontEndOfCompiler(compiler).value_or(""));
    }
    if (!MustMatch()) {
      return tool_ == "nvcc" ? catalog.FindCompanion(named(), command.task.options.host).status()
                             : catalog.Find(named()).status();
    }

    wanted[tool_] = DigestOfTool(cache_dir(), replaced_);
    if (tool_ == "nvcc") {
      const std::string folder = ParentOf(RealPath(replaced_).value_or(""));
      wanted["ptxas"] = DigestOfTool(cache_dir(), JoinPath(folder, "ptxas"));
      wanted["cicc"] = DigestOfTool(cache_dir(), folder + "/../nvvm/bin/cicc");
    }
    absl::Status headers;
    for (const Catalog::Toolchain& entry : catalog.toolchains) {
      const auto has = [&](const auto& tool) {
        return entry.tools.contains(tool.first) && entry.tools.at(tool.first).digest == tool.second;
      };
      if (!std::ranges::all_of(wanted, has)) continue;
      if (tool_ == "nvcc") {
        if (!entry.tools.contains(kHeaderList)) continue;
        headers = CheckSameHeaders(session_, entry.tools.at(kHeaderList).digest,
                                   CudaHeadersOf(replaced_, command.task.options.host));
        if (!headers.ok()) continue;
      }
      command.task.toolchain = entry.id.digest.Hex();
      return absl::OkStatus();
    }
    if (!headers.ok()) return headers;
    return Rejected("no toolchain of the server has ", replaced_,
                    tool_ == "nvcc" ? " with " + command.host_compiler : "",
                    "; `cubinet toolchain add ",
                    tool_ == "nvcc" ? ParentOf(ParentOf(replaced_)) : replaced_, "` makes one");
  }

  Result Compile(const Task& task, std::set<std::string>& inputs) {
    if (tool_ == "nvcc") return CompileTask(session_, task, {.files_read = &inputs});
    inputs = {task.sources[0]};
    // Frameworks give their files random names, which must stay out of the key.
    absl::StatusOr<std::string> text =
        IsFile(task.sources[0]) ? ReadFile(task.sources[0]) : Rejected("the input is no file");
    if (text.ok() && !absl::StrContains(*text, ".version")) text = Rejected("the input is no PTX");
    if (!text.ok()) return {.artifact = Rejected(text.status().message())};
    const absl::StatusOr<Request> request =
        WithSettingsOf(task, {.sources = {File::FromContent("input.ptx", *std::move(text))}});
    return request.ok() ? session_.Compile(*request) : Result{.artifact = request.status()};
  }

  int Serve(const ToolCommand& command) {
    std::set<std::string> inputs;
    const Result result = Compile(command.task, inputs);
    const absl::Status& status = result.artifact.status();
    const auto refusal = std::ranges::find_if(result.tool_logs, &ToolLog::refused);
    const bool was_refused = refusal != result.tool_logs.end();
    // The real nvcc may find a header that we cannot see, and a crash is best seen first hand.
    if (!status.ok() && (!was_refused || (tool_ == "nvcc" && !LocalTool().empty()))) {
      const bool failed = absl::IsInvalidArgument(status) || !result.failed_stage.empty();
      return RunLocal(failed ? Outcome::kFailed : Outcome::kNoServer, status);
    }
    if (const std::string nvcc = tool_ == "nvcc" ? LocalTool() : ""; !nvcc.empty()) {
      const std::string header = HeaderOnlyHere(result, nvcc, command.task.options.host);
      if (!header.empty())
        return RunLocal(Outcome::kFailed, Rejected("the service does not have ", header));
    }
    if (status.ok()) {
      absl::Status written = CheckOutputs({AnyOutput(command.output)}, inputs);
      if (written.ok()) written = ReplaceFile(command.output, result.artifact->content);
      if (!written.ok()) return RunLocal(Outcome::kFailed, written);
    }
    for (const ToolLog& log : result.tool_logs) {
      // Compile() gave ptxas's input another name.
      const std::string named = "ptxas " + command.task.sources[0];
      std::cerr << (tool_ == "nvcc" ? log.text
                                    : absl::StrReplaceAll(log.text, {{"ptxas input.ptx", named}}));
    }
    CountOutcome(cache_dir(), Outcome::kServed, "");
    if (status.ok()) return 0;
    return refusal->stage == StageName(Stage::kPtxas) ? kPtxasRefused : 1;
  }

  std::string LocalTool() const {
    const std::string own = MustMatch() ? "" : FindToolchainTool(tool_, named());
    return own.empty() ? replaced_ : own;
  }

  int RunLocal(Outcome outcome, const absl::Status& reason) {
    CountOutcome(cache_dir(), outcome, absl::StrCat(tool_, ": ", reason.message()));
    const std::string program = LocalTool();
    if (program.empty() ||
        (!named().empty() && program == replaced_ && FindToolchainTool(tool_, named()).empty())) {
      std::cerr << absl::StrCat(
          "cubinet: the service did not run this (", reason.message(), ")",
          program.empty() ? ""
                          : absl::StrCat("; running ", program, " in place of ", named(), "'s"),
          "\n");
    }
    return Become(program);
  }

  int Become(const std::string& program) const {
    std::vector<std::string> arguments = words_;
    // nvcc finds its parts from this.
    arguments.insert(arguments.begin(), program);
    if (!program.empty()) execv(program.c_str(), CStrings(arguments).data());
    std::cerr << absl::StrCat(
        "cubinet: ",
        program.empty() ? "this machine has no " + tool_ : SystemError("run " + program).message(),
        "\n");
    return kNoProgram;
  }

  const std::string tool_;
  const std::vector<std::string>& words_;
  const std::string replaced_;
  // Never destroyed: closing the connection takes longer than ending the process does.
  Session& session_ = *new Session(ClientSettings::FromEnvironment(), {.pause = kOutagePause});
};

}  // namespace

bool IsStandInName(const std::string& name) {
  return name == "ptxas" || name == "ptxas-blackwell" || name == "nvcc";
}

int RunStandIn(const std::string& path, const std::vector<std::string>& words) {
  return StandIn(path, words).Run();
}

}  // namespace cubinet
