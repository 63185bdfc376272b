#include "client/cli/code_json.h"

#include "client/guard/occupancy.h"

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

}  // namespace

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
                      {"kind", std::string(parameter.KindName())},
                      {"type", OrNull(!parameter.type.empty(), parameter.type)}});
  }
  return {{"name", kernel.name},
          {"symbol", kernel.symbol},
          {"target", kernel.target.Name()},
          {"registers", OrNull(kernel.assembled, kernel.registers)},
          {"spill_bytes", OrNull(kernel.spill_bytes)},
          {"stack_bytes", OrNull(kernel.assembled, kernel.stack_bytes)},
          {"static_shared_bytes", OrNull(kernel.assembled, kernel.static_shared_bytes)},
          {"dynamic_shared_bytes", kernel.dynamic_shared_bytes},
          {"occupancy_percent", OrNull(kernel.assembled, OccupancyPercent(kernel))},
          {"max_threads", OrNull(kernel.max_threads != 0, kernel.max_threads)},
          {"required_block", OrNull(kernel.required_block)},
          {"required_cluster", OrNull(kernel.required_cluster)},
          {"grid_counts_clusters", kernel.grid_counts_clusters},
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
          {"frontend", OrNull(!artifact.frontend.empty(), artifact.frontend)},
          {"frontend_reason", OrNull(!artifact.frontend.empty(), artifact.frontend_reason)},
          {"kernels", kernels},
          {"warnings", ToJson(artifact.warnings)}};
}

}  // namespace cubinet
