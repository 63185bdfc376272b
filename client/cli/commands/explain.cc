#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "client/cli/commands/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/launcher/launcher.h"
#include "client/session/tasks.h"
#include "client/stand_ins/local_tool.h"
#include "core/base/files.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

using Json = nlohmann::ordered_json;

struct ExplainArguments : TaskArguments {
  std::string file;
  std::vector<std::string> ids;
};

std::string Sentence(const Difference& difference) {
  const auto& [subject, before, after, makes_a_variant] = difference;
  if (before.empty() && after.empty()) return "and " + subject;
  if (before.empty()) return absl::StrCat(subject, " is new: ", after);
  if (after.empty()) return absl::StrCat(subject, " is gone; it was ", before);
  return absl::StrCat(subject, " changed: ", before, " -> ", after);
}

void Print(const std::string& subject, const Explanation& explanation) {
  std::cout << subject << (explanation.cached ? " is cached now" : " would miss");
  if (!explanation.nearest) {
    std::cout << "; the server knows no earlier request with its source's name or content\n";
  } else if (explanation.differences.empty()) {
    std::cout << "; an earlier request differs in nothing that can be named\n";
  } else {
    std::cout << "; against the nearest earlier request, "
              << explanation.nearest->Hex().substr(0, 12) << ":\n";
  }
  for (const Difference& difference : explanation.differences)
    std::cout << "  " << Sentence(difference) << "\n";
  if (!explanation.frontend.empty()) {
    std::cout << (explanation.cached ? "  front end: " : "  front end to try first: ")
              << explanation.frontend << ", because " << explanation.frontend_reason << "\n";
  }
}

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json ToJson(const Explanation& explanation) {
  Json differences = Json::array();
  for (const auto& [subject, before, after, makes_a_variant] : explanation.differences) {
    differences.push_back(
        {{"subject", subject}, {"before", TextOrNull(before)}, {"after", TextOrNull(after)}});
  }
  return {{"key", explanation.key.Hex()},
          {"cache", explanation.cached ? "hit" : "miss"},
          {"nearest", explanation.nearest ? Json(explanation.nearest->Hex()) : Json()},
          {"differences", differences},
          {"frontend", TextOrNull(explanation.frontend)},
          {"frontend_reason", TextOrNull(explanation.frontend_reason)}};
}

absl::Status ExplainManifest(Session& session, const ExplainArguments& arguments) {
  CUBINET_ASSIGN_OR_RETURN(const Manifest manifest,
                           ManifestOf(arguments.file, arguments, arguments.task.toolchain));
  std::set<const ManifestKernel*> named;
  for (const std::string& id : arguments.ids) {
    const ManifestKernel* kernel = manifest.Find(id);
    if (kernel == nullptr) return Rejected(arguments.file, " has no kernel ", id);
    named.insert(kernel);
  }
  Json list = Json::array();
  for (const ManifestKernel& kernel : manifest.kernels) {
    if (kernel.recorded != nullptr)
      return Rejected("a record cannot be explained; name a source or a manifest");
    if (!named.empty() && !named.contains(&kernel)) continue;
    for (const std::string& target : kernel.targets.Names()) {
      CUBINET_ASSIGN_OR_RETURN(const Explanation explanation,
                               ExplainTask(session, kernel.TaskFor(target)));
      if (explanation.cached && named.empty()) continue;
      if (!arguments.json) Print(kernel.id + " for " + target, explanation);
      list.emplace_back(Json{{"id", kernel.id}, {"target", target}}).update(ToJson(explanation));
    }
  }
  if (arguments.json) PrintJson({{"kernels", list}});
  if (!arguments.json && list.empty())
    std::cout << "all is cached; name a kernel to see why it last missed\n";
  return absl::OkStatus();
}

absl::Status ExplainSource(Session& session, const ExplainArguments& arguments) {
  CUBINET_ASSIGN_OR_RETURN(const Explanation explanation, ExplainTask(session, arguments.task));
  arguments.json ? PrintJson(ToJson(explanation)) : Print(arguments.file, explanation);
  return absl::OkStatus();
}

int Explain(ExplainArguments& arguments) {
  const bool is_manifest = IsManifestPath(arguments.file);
  if (!is_manifest && !arguments.ids.empty())
    return FailUsage("only a manifest's kernels have ids");
  if (!is_manifest) arguments.task.sources = {arguments.file};
  const absl::StatusOr<ClientSettings> settings = arguments.server.Settings();
  absl::Status status = settings.status();
  status.Update(is_manifest ? arguments.Resolve() : arguments.ResolveWithOutput());
  if (!status.ok()) return FailUsage(status.message());
  Session session(*settings, {.is_build = true});
  status = is_manifest ? ExplainManifest(session, arguments) : ExplainSource(session, arguments);
  return status.ok() ? kExitDone : Fail(status);
}

}  // namespace

int ExplainNvcc(const std::string& path, const std::vector<std::string>& words, bool json) {
  const absl::StatusOr<ClientSettings> settings = ServerArguments().Settings();
  if (!settings.ok()) return FailUsage(settings.status().message());
  const std::string nvcc = FindLocalTool(path, settings->toolchain);
  if (!IsFile(nvcc)) return FailUsage("there is no " + path);
  Session session(*settings);
  LoggedCall call{.folder = RealPath(".").value_or("")};
  const absl::Status served = Launcher(session, nvcc, words, Launcher::Mode::kLook, call).Run();
  if (!served.ok() && !absl::IsUnimplemented(served)) return Fail(served);
  if (!served.ok()) {
    call.outcome = CallOutcome::kLocal;
    call.reasons = {std::string(served.message())};
  }
  if (!call.source.empty() && !IsFile(call.source))
    return Fail(Rejected("there is no file ", call.source));
  if (json) {
    PrintJson({{"source", call.source},
               {"cache", std::string(OutcomeName(call.outcome))},
               {"reasons", call.reasons}});
    return kExitDone;
  }
  // In the order of CallOutcome.
  constexpr std::array kVerdicts = {"is cached now", "would miss",
                                    "would run the host compiler here", "would run here",
                                    "would go to nvcc as it is"};
  std::cout << (call.source.empty() ? "this" : call.source) << " "
            << kVerdicts.at(static_cast<size_t>(call.outcome)) << "\n";
  for (const std::string& reason : call.reasons) std::cout << "  " << reason << "\n";
  return kExitDone;
}

void AddExplainCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("explain", "Say why a request missed, or would miss");
  const auto arguments = std::make_shared<ExplainArguments>();
  command.Option("FILE", "", arguments->file,
                 "A source, with the options of its `cubinet compile`; or a manifest");
  command.Option("[ID]", "", arguments->ids, "Of the manifest's kernels (all that would miss)");
  arguments->AddCompileOptions(command);
  command.Examples(R"(
  cubinet explain gemm.cu -t sm_90a -I include -D STAGES=3      before or after that compile
  cubinet explain nvcc -c gemm.cu -arch=sm_90a -o gemm.o        any nvcc command line
  cubinet explain kernels.toml
  cubinet explain kernels.toml rms_norm_float_128)");
  command.Action([arguments] { return Explain(*arguments); });
}

}  // namespace cubinet
