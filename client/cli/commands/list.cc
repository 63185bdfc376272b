#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/bundle/kernel_file.h"
#include "client/bundle/query.h"
#include "client/cli/commands/commands.h"
#include "client/cli/device_arguments.h"
#include "client/cli/report.h"

namespace cubinet {
namespace {

using Json = nlohmann::ordered_json;

struct ListArguments {
  std::string bundle;
  std::vector<std::string> tags;
  DeviceArguments device;
  bool json = false;
};

void PrintAsJson(const Query& query, const std::vector<Candidate>& candidates) {
  Json object = {{"device", query.device ? Json(query.device->Name()) : Json()},
                 {"kernels", Json::array()},
                 {"rejected", Json::array()}};
  for (const Candidate& candidate : candidates) {
    Json item = {{"id", candidate.id}, {"tags", candidate.tags}, {"targets", candidate.targets}};
    if (!candidate.rejection.empty()) item["reason"] = candidate.rejection;
    object[candidate.rejection.empty() ? "kernels" : "rejected"].push_back(std::move(item));
  }
  PrintJson(object);
}

void PrintAsText(const Query& query, const std::vector<Candidate>& candidates) {
  if (query.device) std::cerr << "for a GPU of compute capability " << query.device->Name() << "\n";
  int width = 0;
  for (const Candidate& candidate : candidates) width = std::max<int>(width, candidate.id.size());
  for (const Candidate& candidate : candidates) {
    std::string rest = "rejected: " + candidate.rejection;
    if (candidate.rejection.empty()) {
      rest = absl::StrJoin(candidate.targets, ",");
      for (const auto& [name, value] : candidate.tags)
        absl::StrAppend(&rest, "  ", name, "=", value);
    }
    std::cout << absl::StrFormat("%-*s  %s\n", width, candidate.id, rest);
  }
}

int List(const ListArguments& arguments) {
  const absl::StatusOr<Tags> tags = ParseTags(arguments.tags);
  if (!tags.ok()) return FailUsage(tags.status().message());
  const auto device = arguments.device.Resolve(/*or_present=*/true);
  if (!device.ok()) return FailUsage(device.status().message());
  const absl::StatusOr<KernelFile> kernel_file = KernelFile::Open(arguments.bundle);
  if (!kernel_file.ok()) return FailInput(kernel_file.status());
  if (!kernel_file->left_out().empty())
    std::cerr << "cubinet: warning: left out, as no GPU loads it: " << kernel_file->left_out()
              << "\n";

  const Query query{*tags, *device, arguments.device.allow_ptx};
  std::vector<Candidate> candidates;
  const absl::Status read = kernel_file->ForEach([&](const Entry& entry) {
    candidates.push_back(Judge(entry, query));
    return absl::OkStatus();
  });
  if (!read.ok()) return FailInput(read);
  SortBestFirst(candidates);
  (arguments.json ? PrintAsJson : PrintAsText)(query, candidates);
  return kExitDone;
}

}  // namespace

void AddListCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("list", "List a bundle's kernels, or find some by their tags");
  const auto arguments = std::make_shared<ListArguments>();
  command.Option("BUNDLE", "", arguments->bundle, "Or a cubin, fatbin or PTX file");
  command.Option("--tag", "NAME=VALUE", arguments->tags,
                 "What a kernel must have; alignment=N says what your data has");
  arguments->device.AddTo(command, "this machine's GPU, or else any");
  command.Flag("--json", arguments->json, "Print JSON");
  command.Examples(R"(
  cubinet list kernels.bundle
  cubinet list kernels.bundle --tag op=rms_norm --tag dtype=float --device 9.0)");
  command.Action([arguments] { return List(*arguments); });
}

}  // namespace cubinet
