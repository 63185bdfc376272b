#include <iostream>
#include <memory>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/in_order.h"
#include "base/status.h"
#include "client/cli/code_json.h"
#include "client/cli/commands.h"
#include "client/cli/farm/disassembler.h"
#include "client/cli/farm/subject.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/guard/occupancy.h"
#include "formats/describe.h"

namespace cubinet {
namespace {

using Json = nlohmann::ordered_json;

// nvdisasm takes about a third of a second for each.
constexpr size_t kMostCubinsUnasked = 64;
constexpr size_t kLineWidth = 80;

struct InspectArguments {
  std::string file;
  std::vector<std::string> kernels;
  std::optional<bool> sass;
  bool json = false;
  ServerArguments server;
};

// One kernel for one target.
struct Item {
  // Without its variants.
  Entry entry;
  Variant variant;
  InstructionCounts sass;
};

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

void PrintItem(const Item& item, const Bundle* bundle) {
  const auto& [entry, variant, sass] = item;
  PrintKernel(entry.id, variant.TargetName(), variant.kernel);
  if (bundle != nullptr) {
    if (!entry.tags.empty())
      PrintRow("tags", absl::StrJoin(entry.tags, " ", absl::PairFormatter("=")));
    PrintRow("code", variant.size, " bytes",
             bundle->HasCode(variant) ? "" : ", not in this bundle");
    if (!entry.source.empty())
      PrintRow("source", entry.source, " ", absl::StrJoin(entry.options, " "));
    PrintRow("toolchain", entry.toolchain.name, entry.host.empty() ? "" : ", for " + entry.host);
  }
  PrintCounts("PTX", PtxCounts(variant.kernel));
  PrintCounts("SASS", sass);
}

Json ItemJson(const Item& item, const Bundle* bundle) {
  Json object = bundle != nullptr ? ToJson(item.entry, item.variant) : ToJson(item.variant.kernel);
  if (bundle != nullptr) object["has_code"] = bundle->HasCode(item.variant);
  const auto or_null = [](const InstructionCounts& counts) {
    return counts.empty() ? Json() : Json(counts);
  };
  object["instructions"] = {{"ptx", or_null(PtxCounts(item.variant.kernel))},
                            {"sass", or_null(item.sass)}};
  return object;
}

absl::StatusOr<std::vector<Item>> ItemsOf(const Shelf& shelf, const std::vector<std::string>& ids) {
  std::vector<Item> items;
  const auto add = [&](Entry entry) {
    for (Variant& variant : std::exchange(entry.variants, {}))
      items.push_back({entry, std::move(variant)});
    return absl::OkStatus();
  };
  if (ids.empty()) CUBINET_RETURN_IF_ERROR(shelf.ForEach(add));
  for (const std::string& id : ids) {
    CUBINET_ASSIGN_OR_RETURN(std::optional<Entry> entry, shelf.Find(id));
    if (!entry)
      return Rejected(shelf.name(), " has no kernel ", id, "; the nearest is ",
                      shelf.NearestId(id));
    CUBINET_RETURN_IF_ERROR(add(*std::move(entry)));
  }
  return items;
}

// A fatbin's PTX for a target of which it also has a cubin is shown with that cubin.
void FoldPtxIntoCubins(std::vector<Item>& items) {
  std::map<std::pair<Target, std::string>, Item> folded;
  for (Item& item : items) {
    const KernelInfo& kernel = item.variant.kernel;
    const auto [kept, is_new] = folded.emplace(std::pair(kernel.target, kernel.symbol), item);
    const std::string ptx =
        std::max(kernel.ptx_instructions, kept->second.variant.kernel.ptx_instructions);
    if (kernel.assembled) kept->second = item;
    kept->second.variant.kernel.ptx_instructions = ptx;
  }
  items.clear();
  for (auto& [place, item] : folded) items.push_back(std::move(item));
  std::ranges::stable_partition(items,
                                [](const Item& item) { return item.variant.kernel.assembled; });
}

// The rest of the report is of use without them, so only one who asked for them gets an error.
absl::Status AddSass(Session& session, const Shelf& shelf, std::optional<bool> asked,
                     std::vector<Item>& items) {
  std::set<Digest> cubins;
  for (const Item& item : items) {
    if (item.variant.kernel.assembled) cubins.insert(item.variant.digest);
  }
  absl::Status status;
  if (!asked && cubins.size() > kMostCubinsUnasked)
    status = Rejected("there are ", cubins.size(), " cubins; name a kernel, or add --sass");
  Disassembler disassembler(session);
  const auto count = [&](size_t index) -> absl::Status {
    if (!items[index].variant.kernel.assembled) return absl::OkStatus();
    CUBINET_ASSIGN_OR_RETURN(const Variant variant, WithCode(shelf, items[index].variant, session));
    CUBINET_ASSIGN_OR_RETURN(const std::vector<std::string> instructions,
                             disassembler.InstructionsOf(variant));
    items[index].sass = SassCounts(instructions);
    return absl::OkStatus();
  };
  ProduceInOrder(status.ok() && asked != false ? items.size() : 0, BatchSettings().jobs, count,
                 [&](size_t, const absl::Status& one) {
                   status.Update(one);
                   return !absl::IsUnavailable(one);
                 });
  if (status.ok() || asked) return status;
  std::cerr << absl::StrCat("cubinet: SASS counts are left out: ", status.message(), "\n");
  return absl::OkStatus();
}

void PrintHeading(const Artifact& artifact) {
  const ToolchainId& toolchain = artifact.toolchain;
  std::cout << FormatName(artifact.format) << " for "
            << absl::StrJoin(artifact.targets.Names(), ", ") << ", " << artifact.content.size()
            << " bytes\ndigest " << artifact.digest.Hex() << "\n";
  if (!toolchain.version.empty()) {
    std::cout << "made by CUDA " << toolchain.version
              << (toolchain.name.empty() ? "" : " (toolchain " + toolchain.name + ")") << "\n";
  }
  for (const Diagnostic& warning : artifact.warnings) std::cout << warning.ToString() << "\n";
}

void Print(const Bundle* bundle, const Artifact& artifact, const std::vector<Item>& items,
           bool json) {
  if (json) {
    Json object = bundle == nullptr ? ToJson(artifact)
                                    : Json{{"digest", bundle->digest().Hex()},
                                           {"format", "bundle"},
                                           {"size", bundle->size()}};
    object["kernels"] = Json::array();
    for (const Item& item : items) object["kernels"].push_back(ItemJson(item, bundle));
    return PrintJson(object);
  }
  if (bundle == nullptr) PrintHeading(artifact);
  if (bundle != nullptr) {
    std::cout << "bundle of " << Count(bundle->entry_count(), "kernel") << ", " << bundle->size()
              << " bytes\ndigest " << bundle->digest().Hex() << "\n";
  }
  for (const Item& item : items) PrintItem(item, bundle);
}

absl::StatusOr<Artifact> DescribeFile(const std::string& file, const Session& session) {
  CUBINET_ASSIGN_OR_RETURN(std::string content, ReadFile(file));
  // The file itself has no room for warnings, spills or the toolchain's digest.
  if (auto known = session.cache().FindByContent(Digest::Of(content))) return *std::move(known);
  absl::StatusOr<Artifact> artifact = DescribeCode(std::move(content));
  return artifact.ok() ? artifact : WithContext(artifact.status(), file);
}

int Inspect(const InspectArguments& arguments) {
  const absl::StatusOr<ClientSettings> settings = arguments.server.Settings();
  if (!settings.ok()) return FailUsage(settings.status().message());
  Session session(*settings);
  if (IsSourceOrManifest(arguments.file, /*compile_ptx=*/false))
    return Fail(
        Rejected(arguments.file, " is not a cubin, a fatbin, PTX or a bundle; compile it first"));
  const bool is_bundle = Bundle::IsAt(arguments.file);
  const absl::StatusOr<Artifact> artifact =
      is_bundle ? Artifact() : DescribeFile(arguments.file, session);
  if (!artifact.ok()) return FailInput(artifact.status());
  const absl::StatusOr<Shelf> shelf =
      is_bundle ? Shelf::Open(arguments.file)
                : Shelf::Own(ToBundle({.artifact = artifact}).value_or(artifact->content),
                             arguments.file);
  if (!shelf.ok()) return FailInput(shelf.status());
  const Bundle* bundle = is_bundle ? shelf->bundle() : nullptr;
  const absl::Status whole = is_bundle ? bundle->CheckWhole() : absl::OkStatus();
  absl::StatusOr<std::vector<Item>> items = whole.ok() ? ItemsOf(*shelf, arguments.kernels) : whole;
  if (!items.ok()) return FailInput(items.status());
  if (!is_bundle) FoldPtxIntoCubins(*items);
  if (const absl::Status sass = AddSass(session, *shelf, arguments.sass, *items); !sass.ok())
    return Fail(sass);
  Print(bundle, *artifact, *items, arguments.json);
  return kExitDone;
}

}  // namespace

void AddInspectCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("inspect", "Show each kernel's resources and instruction counts");
  const auto arguments = std::make_shared<InspectArguments>();
  command.Option("FILE", "", arguments->file,
                 "A bundle; or a cubin, fatbin or PTX file from anywhere");
  command.Option("[KERNEL]", "", arguments->kernels, "Only these (all)");
  command.Flag("--sass", arguments->sass,
               "Count SASS with the server's nvdisasm (up to 64 cubins); =false for no server");
  command.Flag("--json", arguments->json, "Print JSON");
  arguments->server.AddTo(command);
  command.Examples(R"(
  cubinet inspect saxpy.fatbin
  cubinet inspect kernels.bundle rms_norm_float_128
  cubinet inspect gemm.cubin --json | jq '.kernels[].registers')");
  command.Action([arguments] { return Inspect(*arguments); });
}

}  // namespace cubinet
