#include "server/fleet/work_messages.h"

#include <algorithm>
#include <set>

#include "core/base/status.h"
#include "plan/terms.h"

namespace cubinet {
namespace {

using FileMessages = google::protobuf::RepeatedPtrField<fleet::v1::Job::File>;

void AddFiles(const std::vector<File>& files, FileMessages& messages) {
  for (const File& file : files) {
    fleet::v1::Job::File& message = *messages.Add();
    message.set_path(file.path);
    message.set_digest(std::string(file.digest.bytes()));
    message.set_format(static_cast<uint32_t>(file.format));
  }
}

std::vector<File> FilesOf(const FileMessages& messages) {
  std::vector<File> files;
  for (const fleet::v1::Job::File& message : messages) {
    files.push_back({.path = message.path(),
                     .digest = DigestFromBytes(message.digest()),
                     .format = static_cast<Format>(message.format())});
  }
  return files;
}

std::vector<std::string> TextsOf(const google::protobuf::RepeatedPtrField<std::string>& texts) {
  return {texts.begin(), texts.end()};
}

}  // namespace

fleet::v1::Offer ToMessage(const Demand& demand) {
  fleet::v1::Offer offer;
  offer.set_stage(demand.stage);
  offer.mutable_kinds()->Assign(demand.kinds.begin(), demand.kinds.end());
  offer.set_first_guess(demand.first_guess);
  return offer;
}

Demand FromMessage(const fleet::v1::Offer& offer) {
  Demand demand{.stage = offer.stage(), .first_guess = offer.first_guess()};
  const size_t count = std::min<size_t>(offer.kinds_size(), demand.kinds.size());
  std::copy_n(offer.kinds().begin(), count, demand.kinds.begin());
  return demand;
}

fleet::v1::Job ToMessage(const Job& job, const JobContext& context) {
  fleet::v1::Job message;
  message.set_stage(std::string(StageName(job.stage)));
  message.set_revision(RowOf(job.stage).revision);
  message.set_toolchain(std::string(context.toolchain->id().digest.bytes()));
  message.set_llvm(std::string(context.llvm.bytes()));
  message.mutable_arguments()->Assign(job.arguments.begin(), job.arguments.end());
  AddFiles(job.inputs, *message.mutable_inputs());
  AddFiles(job.headers, *message.mutable_headers());
  message.mutable_names()->Assign(job.names.begin(), job.names.end());
  message.mutable_named_outputs()->Assign(job.named_outputs.begin(), job.named_outputs.end());
  // This stops compiling when JobTraits gains a field, which must then be sent too.
  const auto& [has_line_info, macros_name_source, emits_lto, via_fatbinary, only_checks,
               include_dirs] = job.traits;
  message.set_has_line_info(has_line_info);
  message.set_macros_name_source(macros_name_source);
  message.set_emits_lto(emits_lto);
  message.set_via_fatbinary(via_fatbinary);
  message.set_only_checks(only_checks);
  message.mutable_include_dirs()->Assign(include_dirs.begin(), include_dirs.end());
  return message;
}

absl::StatusOr<Job> FromMessage(const fleet::v1::Job& message) {
  const auto* row = std::ranges::find_if(
      kStageTable, [&](const StageRow& each) { return message.stage() == each.name; });
  if (row == std::end(kStageTable) || row->revision != message.revision())
    return absl::FailedPreconditionError("this node has another revision of " + message.stage());
  if (message.inputs().empty()) return Rejected("a job has no input");
  return Job{.stage = row->stage,
             .arguments = TextsOf(message.arguments()),
             .inputs = FilesOf(message.inputs()),
             .headers = FilesOf(message.headers()),
             .names = TextsOf(message.names()),
             .named_outputs = TextsOf(message.named_outputs()),
             .traits = {.has_line_info = message.has_line_info(),
                        .macros_name_source = message.macros_name_source(),
                        .emits_lto = message.emits_lto(),
                        .via_fatbinary = message.via_fatbinary(),
                        .only_checks = message.only_checks(),
                        .include_dirs = TextsOf(message.include_dirs())}};
}

fleet::v1::Step ToMessage(const ReadyStep& ready) {
  fleet::v1::Step message;
  *message.mutable_plan() = ready.plan;
  for (int i = 0; i < ready.plan.steps_size(); ++i) {
    if (&ready.plan.steps(i) == &ready.step) message.set_index(i);
  }
  message.mutable_inputs()->Assign(ready.inputs.begin(), ready.inputs.end());
  message.set_key(std::string(ready.Key(/*exact_lines=*/true).bytes()));
  return message;
}

std::vector<Digest> ContentFor(const fleet::v1::Job& job) {
  std::set<Digest> digests;
  for (const FileMessages* files : {&job.inputs(), &job.headers()}) {
    for (const fleet::v1::Job::File& file : *files) digests.insert(DigestFromBytes(file.digest()));
  }
  return {digests.begin(), digests.end()};
}

std::vector<Digest> ContentFor(const ReadyStep& ready) {
  std::set<Digest> digests;
  for (const std::string& file : ToolOf(ready.plan, ready.step).files())
    digests.insert(DigestFromBytes(file));
  for (const FileNode& node : ready.plan.nodes()) {
    if (node.kind() == FileNode::KIND_FILE) digests.insert(DigestFromBytes(node.digest()));
  }
  for (const StepOutput& input : ready.inputs) {
    if (!input.digest().empty()) digests.insert(DigestFromBytes(input.digest()));
  }
  return {digests.begin(), digests.end()};
}

}  // namespace cubinet
