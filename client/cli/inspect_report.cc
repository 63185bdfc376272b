#include "client/cli/inspect_report.h"

#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/code_json.h"
#include "client/cli/report.h"
#include "client/guard/occupancy.h"

namespace cubinet {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kLineWidth = 80;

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
  if (!kernel.params.empty() && !kernel.params[0].type.empty()) {
    PrintRow("types",
             absl::StrJoin(kernel.params, ", ", [](std::string* text, const Parameter& parameter) {
               text->append(parameter.type);
             }));
  }
  if (kernel.assembled) {
    PrintRow("registers", kernel.registers);
    PrintRow("spills",
             kernel.spill_bytes ? absl::StrCat(*kernel.spill_bytes, " bytes") : "not recorded");
    PrintRow("occupancy", OccupancyPercent(kernel), "% at most");
    PrintRow("stack", kernel.stack_bytes, " bytes");
    PrintRow("shared memory", kernel.static_shared_bytes, " bytes static, ",
             kernel.dynamic_shared_bytes, " dynamic");
  }
  if (kernel.max_threads != 0) PrintRow("launch bounds", kernel.max_threads, " threads");
  if (kernel.required_block) PrintRow("block", absl::StrJoin(*kernel.required_block, " x "));
  if (kernel.required_cluster) PrintRow("cluster", absl::StrJoin(*kernel.required_cluster, " x "));
  if (kernel.grid_counts_clusters) PrintRow("grid", "counts clusters");
}

void PrintCounts(absl::string_view label, const InstructionCounts& counts) {
  if (counts.empty()) return;
  std::vector<std::pair<std::string, uint64_t>> commonest(counts.begin(), counts.end());
  std::ranges::stable_sort(commonest, std::greater(), &std::pair<std::string, uint64_t>::second);
  PrintRow(label, Count(TotalOf(counts), "instruction"));
  std::string line;
  for (const auto& [opcode, count] : commonest) {
    if (!line.empty() && line.size() + opcode.size() > kLineWidth)
      PrintRow("", std::exchange(line, {}));
    absl::StrAppend(&line, line.empty() ? "" : ", ", count, " ", opcode);
  }
  PrintRow("", line);
}

void PrintInstructions(const InspectedKernel& kernel) {
  PrintCounts("PTX", PtxCounts(kernel.variant.kernel));
  PrintCounts("SASS", kernel.sass);
}

template <typename Value>
Json OrNull(const Value& value) {
  return value.empty() ? Json() : Json(value);
}

Json InstructionsJson(const InspectedKernel& kernel) {
  return {{"ptx", OrNull(PtxCounts(kernel.variant.kernel))}, {"sass", OrNull(kernel.sass)}};
}

// What the whole file says of itself, in the form of a compile's result.
Artifact Summarize(const Inventory& inventory, const std::optional<Artifact>& known) {
  Artifact summary{.digest = inventory.digest};
  std::set<std::string> versions;
  for (const Module& module : inventory.modules) {
    if (!module.readable() || !module.target) continue;
    TargetList& targets = summary.targets;
    (module.format == Format::kCubin ? targets.cubins : targets.ptx).insert(*module.target);
    if (!module.cuda_version.empty()) versions.insert(module.cuda_version);
  }
  summary.toolchain.version = absl::StrJoin(versions, ", ");
  if (known) {
    summary.toolchain = known->toolchain;
    summary.warnings = known->warnings;
    summary.frontend = known->frontend;
    summary.frontend_reason = known->frontend_reason;
  }
  return summary;
}

std::string WhyNotRead(const Module& module) {
  if (!module.damage.ok()) return absl::StrCat(module.description, ": ", module.damage.message());
  return absl::StrCat(module.description, ", which does not show its kernels");
}

Json ModuleJson(const Module& module) {
  const bool has_format = module.format != Format::kUnspecified;
  return {{"member", OrNull(module.member)},
          {"format", has_format ? Json(std::string(FormatName(module.format))) : Json()},
          {"target", module.target ? Json(module.TargetName()) : Json()},
          {"relocatable", module.relocatable},
          {"size", module.size},
          {"digest", module.digest.Hex()},
          {"not_read", module.readable() ? Json() : Json(WhyNotRead(module))}};
}

// "3 cubins, 1 PTX module" for each file, and then what could not be read of it.
void PrintContents(const Inventory& inventory) {
  struct Contents {
    size_t cubins = 0;
    size_t ptx = 0;
    std::map<std::string, size_t> not_read;
  };
  std::map<std::string, Contents> members;
  for (const Module& module : inventory.modules) {
    Contents& contents = members[module.member];
    if (module.format == Format::kCubin) ++contents.cubins;
    if (module.format == Format::kPtx) ++contents.ptx;
    if (!module.readable()) ++contents.not_read[WhyNotRead(module)];
  }
  for (const auto& [member, contents] : members) {
    const std::string prefix = member.empty() ? "" : member + ": ";
    if (inventory.format != "cubin" && inventory.format != "ptx") {
      std::cout << prefix << Count(contents.cubins, "cubin") << ", "
                << Count(contents.ptx, "PTX module") << "\n";
    }
    for (const auto& [reason, count] : contents.not_read) {
      std::cout << prefix << "not read" << (count > 1 ? absl::StrCat(", ", count, " times") : "")
                << ": " << reason << "\n";
    }
  }
}

void PrintHeading(const Inventory& inventory, const Artifact& summary) {
  const std::string targets = absl::StrJoin(summary.targets.Names(), ", ");
  std::cout << inventory.format << (targets.empty() ? "" : " for ") << targets << ", "
            << inventory.size << " bytes\ndigest " << inventory.digest.Hex() << "\n";
  const ToolchainId& toolchain = summary.toolchain;
  if (!toolchain.version.empty()) {
    std::cout << "made by CUDA " << toolchain.version
              << (toolchain.name.empty() ? "" : " (toolchain " + toolchain.name + ")") << "\n";
  }
  for (const Diagnostic& warning : summary.warnings) std::cout << warning.ToString() << "\n";
  PrintContents(inventory);
}

Json FileJson(const Inventory& inventory, const Artifact& summary,
              const std::vector<InspectedKernel>& kernels) {
  Json report = ToJson(summary);
  report["format"] = inventory.format;
  report["size"] = inventory.size;
  report["modules"] = Json::array();
  for (const Module& module : inventory.modules) report["modules"].push_back(ModuleJson(module));
  for (const InspectedKernel& kernel : kernels) {
    Json object = ToJson(kernel.variant.kernel);
    object["member"] = OrNull(inventory.modules[kernel.module].member);
    object["module"] = kernel.module;
    object["instructions"] = InstructionsJson(kernel);
    report["kernels"].push_back(std::move(object));
  }
  return report;
}

Json BundleJson(const Bundle& bundle, const std::vector<InspectedKernel>& kernels) {
  Json report = {{"digest", bundle.digest().Hex()},
                 {"format", "bundle"},
                 {"size", bundle.size()},
                 {"kernels", Json::array()}};
  for (const InspectedKernel& kernel : kernels) {
    Json object = ToJson(kernel.entry, kernel.variant);
    object["has_code"] = bundle.HasCode(kernel.variant);
    object["instructions"] = InstructionsJson(kernel);
    report["kernels"].push_back(std::move(object));
  }
  return report;
}

}  // namespace

void PrintBundleReport(const Bundle& bundle, const std::vector<InspectedKernel>& kernels,
                       bool json) {
  if (json) return PrintJson(BundleJson(bundle, kernels));
  std::cout << "bundle of " << Count(bundle.entry_count(), "kernel") << ", " << bundle.size()
            << " bytes\ndigest " << bundle.digest().Hex() << "\n";
  for (const InspectedKernel& kernel : kernels) {
    const Entry& entry = kernel.entry;
    const Variant& variant = kernel.variant;
    PrintKernel(entry.id, variant.TargetName(), variant.kernel);
    if (!entry.tags.empty())
      PrintRow("tags", absl::StrJoin(entry.tags, " ", absl::PairFormatter("=")));
    PrintRow("code", variant.size, " bytes", bundle.HasCode(variant) ? "" : ", not in this bundle");
    if (!entry.source.empty())
      PrintRow("source", entry.source, " ", absl::StrJoin(entry.options, " "));
    PrintRow("toolchain", entry.toolchain.name, entry.host.empty() ? "" : ", for " + entry.host);
    PrintInstructions(kernel);
  }
}

void PrintFileReport(const Inventory& inventory, const std::optional<Artifact>& known,
                     const std::vector<InspectedKernel>& kernels, bool json) {
  const Artifact summary = Summarize(inventory, known);
  if (json) return PrintJson(FileJson(inventory, summary, kernels));
  PrintHeading(inventory, summary);
  for (const InspectedKernel& kernel : kernels) {
    const Module& module = inventory.modules[kernel.module];
    PrintKernel(kernel.entry.id, module.TargetName() + (module.relocatable ? ", relocatable" : ""),
                kernel.variant.kernel);
    if (!module.member.empty()) PrintRow("in", module.member);
    PrintInstructions(kernel);
  }
}

}  // namespace cubinet
