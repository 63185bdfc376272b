#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "client/bundle/kernel_file.h"
#include "client/cli/commands/commands.h"
#include "client/cli/device_arguments.h"
#include "client/cli/report.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

using Json = nlohmann::ordered_json;

struct CheckArguments {
  std::string bundle;
  DeviceArguments device;
  bool json = false;
};

// What reading each piece of code gave. All kernels of a source share theirs.
using ReadCode = std::map<Digest, absl::Status>;

// The target that a loader would take, whose code is sound if it is there.
absl::StatusOr<std::string> Answer(const KernelFile& kernel_file, const Entry& entry,
                                   const Device& device, bool allow_ptx, ReadCode& read) {
  CUBINET_ASSIGN_OR_RETURN(const Variant* variant, ChooseVariant(entry, device, allow_ptx));
  const auto [code, is_new] = read.try_emplace(variant->digest);
  if (is_new) code->second = kernel_file.ReadCode(*variant).status();
  if (!code->second.ok() && !absl::IsNotFound(code->second)) return code->second;
  return variant->TargetName();
}

int Check(const CheckArguments& arguments) {
  const auto device = arguments.device.Resolve(/*or_present=*/true);
  if (!device.ok()) return FailUsage(device.status().message());
  if (!*device) return FailUsage("name the GPU to check for, such as --device 9.0");
  const absl::StatusOr<KernelFile> kernel_file = KernelFile::Open(arguments.bundle);
  if (!kernel_file.ok()) return FailInput(kernel_file.status());
  if (!kernel_file->left_out().empty())
    std::cerr << "cubinet: warning: left out, as no GPU loads it: " << kernel_file->left_out()
              << "\n";

  Json kernels = Json::array();
  size_t unfit = 0;
  ReadCode code;
  const absl::Status read = kernel_file->ForEach([&](const Entry& entry) {
    const auto answer = Answer(*kernel_file, entry, **device, arguments.device.allow_ptx, code);
    const std::string reason(answer.status().message());
    unfit += answer.ok() ? 0 : 1;
    kernels.push_back({{"id", entry.id},
                       {"target", answer.ok() ? Json(*answer) : Json()},
                       {"reason", answer.ok() ? Json() : Json(reason)}});
    if (!arguments.json)
      std::cout << entry.id << ": " << answer.value_or("NONE: " + reason) << "\n";
    return absl::OkStatus();
  });
  if (!read.ok()) return FailInput(read);
  if (kernel_file->bundle() != nullptr && kernel_file->bundle()->incomplete())
    std::cerr << "cubinet: warning: it lacks kernels that failed in its --keep-going build\n";
  if (std::ranges::any_of(code, [](const auto& each) { return absl::IsNotFound(each.second); }))
    std::cerr << "cubinet: this is an index; its code must come from a server, or from `cubinet "
                 "prefetch`\n";
  if (arguments.json)
    PrintJson({{"device", (*device)->Name()}, {"ok", unfit == 0}, {"kernels", kernels}});
  if (unfit == 0) return kExitDone;
  return Fail(Rejected(unfit, " of ", Count(kernels.size(), "kernel"), " cannot run on ",
                       (*device)->Name()));
}

}  // namespace

void AddCheckCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("check", "Say which code each kernel of a bundle would run on a GPU");
  const auto arguments = std::make_shared<CheckArguments>();
  command.Option("BUNDLE", "", arguments->bundle, "Or a cubin, fatbin or PTX file");
  arguments->device.AddTo(command, "this machine's GPU");
  command.Flag("--json", arguments->json, "Print JSON");
  command.Examples(R"(
  cubinet check kernels.bundle --device 10.3 --driver 580     exits 1 if a kernel has no code)");
  command.Action([arguments] { return Check(*arguments); });
}

}  // namespace cubinet
