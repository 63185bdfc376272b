#include <iostream>
#include <memory>

#include "client/build/disassembler.h"
#include "client/cli/commands/commands.h"
#include "client/cli/inputs.h"
#include "client/cli/inspect_report.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "core/base/in_order.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

using Kernels = std::vector<InspectedKernel>;

// nvdisasm takes about a third of a second for each, and a few more for each megabyte.
constexpr size_t kMostCubinsUnasked = 64;
constexpr uint64_t kMostBytesUnasked = uint64_t{16} << 20;

struct InspectArguments {
  std::string file;
  std::vector<std::string> kernels;
  std::string targets;
  std::optional<bool> sass;
  bool json = false;
  ServerArguments server;
};

absl::StatusOr<Kernels> KernelsOf(const KernelFile& bundle, const std::vector<std::string>& ids,
                                  const std::set<Target>& targets) {
  Kernels kernels;
  const auto add = [&](Entry entry) {
    for (Variant& variant : std::exchange(entry.variants, {})) {
      if (targets.empty() || targets.contains(variant.kernel.target))
        kernels.push_back({entry, std::move(variant)});
    }
    return absl::OkStatus();
  };
  if (ids.empty()) CUBINET_RETURN_IF_ERROR(bundle.ForEach(add));
  for (const std::string& id : ids) {
    CUBINET_ASSIGN_OR_RETURN(std::optional<Entry> entry, bundle.Find(id));
    if (!entry)
      return Rejected(bundle.name(), " has no kernel ", id, "; the nearest is ",
                      bundle.NearestId(id));
    CUBINET_RETURN_IF_ERROR(add(*std::move(entry)));
  }
  return kernels;
}

bool IsCalled(const Part& part, const std::string& name) {
  return name == part.id || name == part.stable_name || name == part.kernel.symbol;
}

absl::Status CheckAllAreThere(const Inventory& inventory, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto is_it = [&](const Part& part) {
      return part.kind == Part::Kind::kKernel && IsCalled(part, name);
    };
    if (std::ranges::any_of(inventory.parts, is_it)) continue;
    std::set<std::string> ids;
    for (const Part& part : inventory.parts) {
      if (part.kind == Part::Kind::kKernel) ids.insert(part.id);
    }
    return Rejected(inventory.name, " has no kernel ", name, ids.empty() ? "" : "; the nearest is ",
                    NearestWord(name, {ids.begin(), ids.end()}));
  }
  return absl::OkStatus();
}

// A fatbin's PTX for a target of which it also has a cubin is shown with that cubin.
void FoldPtxIntoCubins(const Inventory& inventory, Kernels& kernels) {
  using Place = std::tuple<size_t, Target, std::string>;
  const auto place_of = [&](const InspectedKernel& each) {
    const KernelInfo& kernel = each.variant.kernel;
    return Place(inventory.modules[each.module].container, kernel.target, kernel.symbol);
  };
  std::map<Place, KernelInfo*> assembled;
  for (InspectedKernel& each : kernels) {
    if (each.variant.kernel.assembled) assembled[place_of(each)] = &each.variant.kernel;
  }
  for (const InspectedKernel& each : kernels) {
    const auto cubin = assembled.find(place_of(each));
    if (!each.variant.kernel.assembled && cubin != assembled.end()) {
      cubin->second->ptx_instructions = each.variant.kernel.ptx_instructions;
    }
  }
  std::erase_if(kernels, [&](const InspectedKernel& each) {
    return !each.variant.kernel.assembled && assembled.contains(place_of(each));
  });
  // Fatbin by fatbin, with machine code first.
  std::ranges::stable_sort(kernels, {}, [&](const InspectedKernel& each) {
    const KernelInfo& kernel = each.variant.kernel;
    return std::tuple(inventory.modules[each.module].container, !kernel.assembled, kernel.target);
  });
}

absl::StatusOr<Kernels> KernelsOf(const Inventory& inventory,
                                  const std::vector<std::string>& names) {
  CUBINET_RETURN_IF_ERROR(CheckAllAreThere(inventory, names));
  Kernels kernels;
  for (const Part& part : inventory.parts) {
    const auto is_it = [&](const std::string& name) { return IsCalled(part, name); };
    if (part.kind != Part::Kind::kKernel) continue;
    if (!names.empty() && std::ranges::none_of(names, is_it)) continue;
    const Module& module = inventory.modules[part.module];
    Variant variant{.kernel = part.kernel, .digest = module.digest, .size = module.size};
    // A private symbol of relocatable code demangles only without its id.
    if (part.kernel.name == part.kernel.symbol) variant.kernel.name = part.stable_name;
    kernels.push_back({{.id = part.id}, std::move(variant), part.module});
  }
  FoldPtxIntoCubins(inventory, kernels);
  return kernels;
}

using CodeReader = std::function<absl::StatusOr<std::string>(const InspectedKernel&)>;

// The rest of the report is of use without the counts, so this only says which it leaves out. It
// gives an error to one who asked for them, unless no nvdisasm could have made them.
absl::Status AddSass(Session& session, const CodeReader& read_code, std::optional<bool> asked,
                     Kernels& kernels) {
  if (asked == false) return absl::OkStatus();
  std::map<Digest, size_t> numbers;
  std::vector<std::vector<InspectedKernel*>> cubins;
  uint64_t bytes = 0;
  for (InspectedKernel& kernel : kernels) {
    if (!kernel.variant.kernel.assembled) continue;
    const auto [number, is_new] = numbers.emplace(kernel.variant.digest, cubins.size());
    if (is_new) cubins.emplace_back();
    if (is_new) bytes += kernel.variant.size;
    cubins[number->second].push_back(&kernel);
  }
  std::set<std::string> reasons;
  if (!asked && (cubins.size() > kMostCubinsUnasked || bytes > kMostBytesUnasked)) {
    reasons.insert(absl::StrCat("there are ", Count(cubins.size(), "cubin"), " of ", bytes >> 20,
                                " MiB; name a kernel or a target, or add --sass"));
    cubins.clear();
  }
  Disassembler disassembler(session);
  const auto count = [&](size_t index) -> absl::Status {
    const InspectedKernel& first = *cubins[index][0];
    const Disassembler::Listing listing =
        disassembler.FunctionsOf(first.variant.digest, [&] { return read_code(first); });
    for (InspectedKernel* kernel : cubins[index]) {
      CUBINET_ASSIGN_OR_RETURN(
          const std::vector<std::string> instructions,
          Disassembler::InstructionsIn(listing, kernel->variant.kernel.symbol));
      kernel->sass = SassCounts(instructions);
    }
    return absl::OkStatus();
  };
  absl::Status fault;
  ProduceInOrder(cubins.size(), BatchSettings().jobs, count, [&](size_t, const absl::Status& one) {
    if (asked && !Disassembler::IsBeyondNvdisasm(one)) {
      fault.Update(one);
    } else if (!one.ok()) {
      reasons.emplace(one.message());
    }
    return !absl::IsUnavailable(one);
  });
  for (const std::string& reason : reasons)
    std::cerr << "cubinet: SASS counts are left out: " << reason << "\n";
  return fault;
}

int InspectBundle(const InspectArguments& arguments, const std::set<Target>& targets,
                  Session& session) {
  const absl::StatusOr<KernelFile> kernel_file = KernelFile::Open(arguments.file);
  const absl::Status whole =
      kernel_file.ok() ? kernel_file->bundle()->CheckWhole() : kernel_file.status();
  absl::StatusOr<Kernels> kernels =
      whole.ok() ? KernelsOf(*kernel_file, arguments.kernels, targets) : whole;
  if (!kernels.ok()) return FailInput(kernels.status());
  if (kernels->empty() && !targets.empty())
    return Fail(Rejected(arguments.file, " has no code for ", arguments.targets));
  const auto read_code = [&](const InspectedKernel& kernel) {
    return CodeOf(*kernel_file, kernel.variant, session);
  };
  if (const absl::Status sass = AddSass(session, read_code, arguments.sass, *kernels); !sass.ok())
    return Fail(sass);
  PrintBundleReport(*kernel_file->bundle(), *kernels, arguments.json);
  return kExitDone;
}

int InspectFile(const InspectArguments& arguments, const std::set<Target>& targets,
                Session& session) {
  InventorySettings settings = SettingsWith(session);
  settings.targets = targets;
  const absl::StatusOr<Inventory> inventory = OpenCompiled(arguments.file, settings);
  if (!inventory.ok()) return FailInput(inventory.status());
  if (inventory->modules.empty()) return Fail(NoCodeFor(arguments.file, arguments.targets));
  absl::StatusOr<Kernels> kernels = KernelsOf(*inventory, arguments.kernels);
  if (!kernels.ok()) return FailInput(kernels.status());
  const auto read_code = [&](const InspectedKernel& kernel) {
    return inventory->modules[kernel.module].read_code();
  };
  if (const absl::Status sass = AddSass(session, read_code, arguments.sass, *kernels); !sass.ok())
    return Fail(sass);
  // The file itself has no room for warnings or the toolchain's digest.
  PrintFileReport(*inventory, settings.find_known(inventory->digest), *kernels, arguments.json);
  for (const Module& module : inventory->modules) {
    if (module.damage.ok()) continue;
    return Fail(Rejected(arguments.file, ": ", module.member, module.member.empty() ? "" : ": ",
                         module.damage.message()));
  }
  return kExitDone;
}

int Inspect(const InspectArguments& arguments) {
  const absl::StatusOr<ClientSettings> settings = arguments.server.Settings();
  if (!settings.ok()) return FailUsage(settings.status().message());
  const absl::StatusOr<TargetList> targets = TargetList::Parse(arguments.targets);
  if (!targets.ok()) return FailUsage(targets.status().message());
  if (IsSourceOrManifest(arguments.file, /*compile_ptx=*/false))
    return Fail(
        Rejected(arguments.file, " is not a cubin, a fatbin, PTX or a bundle; compile it first"));
  Session session(*settings);
  return Bundle::IsAt(arguments.file) ? InspectBundle(arguments, targets->All(), session)
                                      : InspectFile(arguments, targets->All(), session);
}

}  // namespace

void AddInspectCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("inspect", "Show each kernel's resources and instruction counts");
  const auto arguments = std::make_shared<InspectArguments>();
  command.Option("FILE", "", arguments->file,
                 "A bundle; or any cubin, fatbin, PTX, object, library, program or wheel");
  command.Option("[KERNEL]", "", arguments->kernels, "Only these (all)");
  command.Option("-t,--target", "TARGETS", arguments->targets, "Only the code for these (all)");
  command.Flag(
      "--sass", arguments->sass,
      "Count SASS with the server's nvdisasm (up to 64 cubins or 16 MiB); =false for no server");
  command.Flag("--json", arguments->json, "Print JSON");
  arguments->server.AddTo(command);
  command.Examples(R"(
  cubinet inspect saxpy.fatbin
  cubinet inspect kernels.bundle rms_norm_float_128
  cubinet inspect ops-1.0-py3-none-linux_x86_64.whl -t sm_90
  cubinet inspect gemm.cubin --json | jq '.kernels[].registers')");
  command.Action([arguments] { return Inspect(*arguments); });
}

}  // namespace cubinet
