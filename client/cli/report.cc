#include "client/cli/report.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/command_line.h"
#include "base/status.h"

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
    params.push_back({{"offset", parameter.offset},
                      {"size", parameter.size},
                      {"alignment", OrNull(parameter.alignment != 0, parameter.alignment)},
                      {"kind", std::string(parameter.KindName())}});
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
          {"waits_for_predecessor", kernel.waits_for_predecessor},
          {"params", params}};
}

Json ToJson(const ToolchainId& toolchain) {
  return {{"name", OrNull(!toolchain.name.empty(), toolchain.name)},
          {"digest", OrNull(!toolchain.name.empty(), toolchain.digest.Hex())},
          {"version", OrNull(!toolchain.version.empty(), toolchain.version)}};
}

Json ToJson(const Entry& entry, const Variant& variant) {
  Json object = {{"id", entry.id}};
  object.update(ToJson(variant.kernel));
  object.update({{"target", variant.TargetName()},
                 {"tags", entry.tags},
                 {"key", variant.key.Hex()},
                 {"digest", variant.digest.Hex()},
                 {"size", variant.size},
                 {"has_code", variant.frame.size != 0},
                 {"source", entry.source},
                 {"source_digest", entry.source_digest.Hex()},
                 {"options", entry.options},
                 {"host", OrNull(!entry.host.empty(), entry.host)},
                 {"toolchain", ToJson(entry.toolchain)}});
  return object;
}

Json ToJson(const Artifact& artifact) {
  Json kernels = Json::array();
  for (const KernelInfo& kernel : artifact.kernels) kernels.push_back(ToJson(kernel));
  return {{"digest", artifact.digest.Hex()},
          {"format", std::string(FormatName(artifact.format))},
          {"size", artifact.content.size()},
          {"targets", artifact.targets.Names()},
          {"toolchain", ToJson(artifact.toolchain)},
          {"kernels", kernels},
          {"warnings", ToJson(artifact.warnings)}};
}

template <typename... Pieces>
void PrintRow(absl::string_view label, const Pieces&... pieces) {
  std::cout << absl::StrFormat("  %-15s%s\n", label, absl::StrCat(pieces...));
}

void PrintKernel(const std::string& name, const std::string& target, const KernelInfo& kernel) {
  std::cout << "\n" << name << " (" << target << ")\n";
  if (kernel.symbol != name) PrintRow("symbol", kernel.symbol);
  PrintRow("parameters", kernel.params.empty() ? "none" : "size@offset: ",
           absl::StrJoin(kernel.params, " ", [](std::string* text, const Parameter& parameter) {
             absl::StrAppend(text, parameter.size, "@", parameter.offset);
           }));
  if (kernel.assembled) {
    PrintRow("registers", kernel.registers);
    PrintRow("spills",
             kernel.spill_bytes ? absl::StrCat(*kernel.spill_bytes, " bytes") : "not recorded");
    PrintRow("stack", kernel.stack_bytes, " bytes");
    PrintRow("shared memory", kernel.static_shared_bytes, " bytes static, ",
             kernel.dynamic_shared_bytes, " dynamic");
  }
  if (kernel.max_threads != 0) PrintRow("launch bounds", kernel.max_threads, " threads");
  if (kernel.required_block) PrintRow("block", absl::StrJoin(*kernel.required_block, " x "));
  if (kernel.required_cluster) PrintRow("cluster", absl::StrJoin(*kernel.required_cluster, " x "));
}

void PrintVariant(const Entry& entry, const Variant& variant) {
  PrintKernel(entry.id, variant.TargetName(), variant.kernel);
  if (!entry.tags.empty())
    PrintRow("tags", absl::StrJoin(entry.tags, " ", absl::PairFormatter("=")));
  PrintRow("code", variant.size, " bytes", variant.frame.size == 0 ? ", not in this bundle" : "");
  if (!entry.source.empty())
    PrintRow("source", entry.source, " ", absl::StrJoin(entry.options, " "));
  PrintRow("toolchain", entry.toolchain.name, entry.host.empty() ? "" : ", for " + entry.host);
}

void PrintDiagnostics(const std::vector<Diagnostic>& diagnostics) {
  for (const Diagnostic& diagnostic : diagnostics) std::cerr << diagnostic.ToString() + "\n";
}

}  // namespace

int Fail(const absl::Status& status) {
  std::cerr << absl::StrCat("cubinet: ", status.message(), "\n");
  return absl::IsInvalidArgument(status) ? kExitRejected : kExitFault;
}

int FailInput(const absl::Status& status) { return Fail(Rejected(status.message())); }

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
  for (const KernelInfo& kernel : artifact.kernels)
    PrintKernel(kernel.name, kernel.target.Name(), kernel);
  for (const Diagnostic& warning : artifact.warnings)
    std::cout << "\n" << warning.ToString() << "\n";
}

absl::Status ReportBundle(const Bundle& bundle, bool json) {
  if (!json) {
    std::cout << "bundle of " << Count(bundle.entry_count(), "kernel") << ", " << bundle.size()
              << " bytes\ndigest " << bundle.digest().Hex() << "\n";
  }
  Json kernels = Json::array();
  CUBINET_RETURN_IF_ERROR(bundle.ForEach([&](const Entry& entry) {
    for (const Variant& variant : entry.variants) {
      if (variant.frame.size != 0) CUBINET_RETURN_IF_ERROR(bundle.ReadCode(variant).status());
      json ? kernels.push_back(ToJson(entry, variant)) : PrintVariant(entry, variant);
    }
    return absl::OkStatus();
  }));
  if (json) {
    PrintJson({{"digest", bundle.digest().Hex()},
               {"format", "bundle"},
               {"size", bundle.size()},
               {"kernels", std::move(kernels)}});
  }
  return absl::OkStatus();
}

std::string Count(size_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace cubinet
