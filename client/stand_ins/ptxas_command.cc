#include "client/stand_ins/ptxas_command.h"

#include "client/launcher/words.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/request/ptxas_options.h"

namespace cubinet {
namespace {

std::string TakeOption(Words& words) {
  if (!absl::StartsWith(words.Peek(), "-Ofc")) {
    if (const auto level = words.TakeValue({"-O"})) return "-O=" + *level;
  }
  if (words.TakeFlag({"-m64"})) return "-m=64";
  const std::string& name = words.Take();
  if (words.done()) return name;
  const bool has_value = IsKnownPtxasOption(name)
                             ? PtxasOptionTakesValue(name)
                             : !words.Peek().starts_with('-') && !IsFile(words.Peek());
  return has_value ? name + "=" + words.Take() : name;
}

}  // namespace

absl::StatusOr<PtxasCommand> PtxasCommand::Parse(const std::vector<std::string>& words) {
  PtxasCommand command{.task = {.format = Format::kPtx, .emit = Format::kCubin}};
  std::vector<std::string> targets;
  std::vector<std::string> outputs;
  std::vector<std::string> options;
  for (Words rest(words); !rest.done();) {
    if (const auto target = rest.TakeValue({"--gpu-name", "-arch"})) {
      targets.push_back(*target);
    } else if (const auto output = rest.TakeValue({"--output-file", "-o"})) {
      outputs.push_back(*output);
    } else if (!rest.Peek().starts_with('-')) {
      command.task.sources.push_back(rest.Take());
    } else {
      options.push_back(TakeOption(rest));
    }
  }
  for (const std::string& option : options) {
    if (absl::StrContains(option, ',') || !NormalizePtxasOptions({option}, /*as_given=*/true).ok())
      return Rejected("the option ", option);
  }
  command.task.options.ptxas = std::move(options);
  if (command.task.sources.size() != 1 || outputs.size() > 1)
    return Rejected("other than one input and output");
  const absl::StatusOr<Target> target = Target::Parse(targets.empty() ? "" : targets[0]);
  if (targets.size() != 1 || !target.ok() || target->Name() != targets[0])
    return Rejected("other than one sm_ target");
  command.task.targets = targets[0];
  command.task.options.verbatim = true;
  command.output = outputs.empty() ? "elf.o" : outputs[0];
  return command;
}

}  // namespace cubinet
