#include "client/cli/report.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/command_line.h"

namespace cubinet {
namespace {

using Json = nlohmann::ordered_json;

template <typename T>
Json OrNull(bool known, const T& value) {
  return known ? Json(value) : Json();
}

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json ToJson(const std::vector<Diagnostic>& diagnostics) {
  Json list = Json::array();
  for (const Diagnostic& diagnostic : diagnostics) {
    list.push_back({{"severity", std::string(diagnostic.SeverityName())},
                    {"file", diagnostic.file},
                    {"line", diagnostic.line},
                    {"column", diagnostic.column},
                    {"message", diagnostic.message},
                    {"context", diagnostic.context}});
  }
  return list;
}

Json ToJson(const KernelInfo& kernel) {
  Json params = Json::array();
  for (const Parameter& parameter : kernel.params) {
    params.push_back({{"offset", parameter.offset}, {"size", parameter.size}});
  }
  return {{"name", kernel.name},
          {"symbol", kernel.symbol},
          {"target", kernel.target.Name()},
          {"registers", OrNull(kernel.assembled, kernel.registers)},
          {"spill_bytes", OrNull(kernel.spill_bytes)},
          {"stack_bytes", OrNull(kernel.assembled, kernel.stack_bytes)},
          {"static_shared_bytes", OrNull(kernel.assembled, kernel.static_shared_bytes)},
          {"dynamic_shared_bytes", kernel.dynamic_shared_bytes},
          {"max_threads", OrNull(kernel.max_threads != 0, kernel.max_threads)},
          {"required_block", OrNull(kernel.required_block)},
          {"required_cluster", OrNull(kernel.required_cluster)},
          {"params", params}};
}

Json ToJson(const Artifact& artifact) {
  const ToolchainId& toolchain = artifact.toolchain;
  Json kernels = Json::array();
  for (const KernelInfo& kernel : artifact.kernels) kernels.push_back(ToJson(kernel));
  return {{"digest", artifact.digest.Hex()},
          {"format", std::string(FormatName(artifact.format))},
          {"size", artifact.content.size()},
          {"targets", artifact.targets.Names()},
          {"toolchain",
           {{"name", OrNull(!toolchain.name.empty(), toolchain.name)},
            {"digest", OrNull(!toolchain.name.empty(), toolchain.digest.Hex())},
            {"version", OrNull(!toolchain.version.empty(), toolchain.version)}}},
          {"kernels", kernels},
          {"warnings", ToJson(artifact.warnings)}};
}

void PrintKernel(const KernelInfo& kernel) {
  const auto row = [](absl::string_view label, const auto&... pieces) {
    std::cout << absl::StrFormat("  %-15s%s\n", label, absl::StrCat(pieces...));
  };
  std::cout << "\n" << kernel.name << " (" << kernel.target.Name() << ")\n";
  if (kernel.symbol != kernel.name) row("symbol", kernel.symbol);
  row("parameters", kernel.params.empty() ? "none" : "size@offset: ",
      absl::StrJoin(kernel.params, " ", [](std::string* text, const Parameter& parameter) {
        absl::StrAppend(text, parameter.size, "@", parameter.offset);
      }));
  if (kernel.assembled) {
    row("registers", kernel.registers);
    row("spills",
        kernel.spill_bytes ? absl::StrCat(*kernel.spill_bytes, " bytes") : "not recorded");
    row("stack", kernel.stack_bytes, " bytes");
    row("shared memory", kernel.static_shared_bytes, " bytes static, ", kernel.dynamic_shared_bytes,
        " dynamic");
  }
  if (kernel.max_threads != 0) row("launch bounds", kernel.max_threads, " threads");
  if (kernel.required_block) row("block", absl::StrJoin(*kernel.required_block, " x "));
  if (kernel.required_cluster) row("cluster", absl::StrJoin(*kernel.required_cluster, " x "));
}

void PrintDiagnostics(const std::vector<Diagnostic>& diagnostics) {
  for (const Diagnostic& diagnostic : diagnostics) std::cerr << diagnostic.ToString() + "\n";
}

}  // namespace

int Fail(const absl::Status& status) {
  std::cerr << absl::StrCat("cubinet: ", status.message(), "\n");
  return absl::IsInvalidArgument(status) ? kExitRejected : kExitFault;
}

int FailUsage(absl::string_view message) {
  std::cerr << absl::StrCat("cubinet: ", message, "\n");
  return kExitUsage;
}

void PrintJson(const Json& value) {
  std::cout << value.dump(2, ' ', false, Json::error_handler_t::replace) << "\n";
}

int ReportResult(const Result& result, const std::string& output, bool json) {
  if (result.artifact.ok()) {
    PrintDiagnostics(result.artifact->warnings);
    if (!json) return kExitDone;
    Json object = {
        {"key", result.key.Hex()}, {"cache", result.hit ? "hit" : "miss"}, {"output", output}};
    object.update(ToJson(*result.artifact));
    PrintJson(object);
    return kExitDone;
  }
  absl::Status status = result.artifact.status();
  const bool rejected = absl::IsInvalidArgument(status);
  if (json) {
    PrintJson({{"outcome", rejected ? "rejected" : "fault"},
               {"error", std::string(status.message())},
               {"stage", OrNull(!result.failed_stage.empty(), result.failed_stage)},
               {"diagnostics", ToJson(result.diagnostics)}});
  }
  PrintDiagnostics(result.diagnostics);
  // After its first line, a rejection repeats its first error.
  if (rejected && !result.diagnostics.empty()) {
    status = absl::InvalidArgumentError(status.message().substr(0, status.message().find('\n')));
  }
  return Fail(status);
}

void ReportArtifact(const Artifact& artifact, bool json) {
  if (json) return PrintJson(ToJson(artifact));
  const ToolchainId& toolchain = artifact.toolchain;
  std::cout << FormatName(artifact.format) << " for "
            << absl::StrJoin(artifact.targets.Names(), ", ") << ", " << artifact.content.size()
            << " bytes\ndigest " << artifact.digest.Hex() << "\n";
  if (!toolchain.version.empty()) {
    std::cout << "made by CUDA " << toolchain.version
              << (toolchain.name.empty() ? "" : " (toolchain " + toolchain.name + ")") << "\n";
  }
  for (const KernelInfo& kernel : artifact.kernels) PrintKernel(kernel);
  for (const Diagnostic& warning : artifact.warnings)
    std::cout << "\n" << warning.ToString() << "\n";
}

}  // namespace cubinet
