#include "client/manifest/manifest.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/manifest/manifest_tables.h"
#include "client/manifest/record.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/request/option_table.h"

namespace cubinet {
namespace {

constexpr uint64_t kMaxManifestBytes = uint64_t{256} << 20;

absl::Status ReadText(const ManifestOverrides& overrides, Manifest& manifest) {
  const bool is_stdin = manifest.path == "-";
  const absl::StatusOr<std::string> bytes =
      is_stdin ? ReadAll(0, kMaxManifestBytes) : ReadFile(manifest.path, kMaxManifestBytes);
  if (!bytes.ok()) return Rejected(bytes.status().message());
  ManifestText text{.overrides = overrides};
  CUBINET_ASSIGN_OR_RETURN(text.text, CleanText(manifest.path, *bytes));
  // A program may change its working folder before it asks for a kernel.
  CUBINET_ASSIGN_OR_RETURN(
      text.folder, RealPath(IsFile(manifest.path) && !absl::StartsWith(manifest.path, "/dev/")
                                ? ParentOf(manifest.path)
                                : "."));
  if (is_stdin) manifest.path = "stdin";
  if (absl::StripAsciiWhitespace(text.text).empty()) return Rejected(manifest.path, " is empty");
  if (FormatOfPath(manifest.path) != Format::kUnspecified)
    return Rejected(manifest.path, " is no manifest; `cubinet compile` takes a source");
  // No TOML file starts with a brace.
  const bool is_json = absl::StartsWith(absl::StripLeadingAsciiWhitespace(text.text), "{") ||
                       LowerCaseExtension(manifest.path).starts_with(".json");
  return is_json ? ReadJsonLines(text, manifest) : ReadToml(text, manifest);
}

}  // namespace

Task ManifestKernel::TaskFor(const std::string& target) const {
  Task one = task;
  one.targets = target;
  one.emit = absl::StartsWith(target, "compute") ? Format::kPtx : Format::kCubin;
  // Debug info describes all of a source's kernels, and a record's request stays as it was made.
  const Format format = task.format != Format::kUnspecified ? task.format : FormatOfPath(source);
  if (recorded == nullptr && !task.options.debug && !task.options.relocatable &&
      RowOf(&Options::only_kernel).AppliesTo(format))
    one.options.only_kernel = name;
  return one;
}

const ManifestKernel* Manifest::Find(absl::string_view id) const {
  // The kernels of a source that has several are called ID/NAME.
  for (size_t end = id.size(); end != absl::string_view::npos && end > 0;
       end = id.rfind('/', end - 1)) {
    if (const auto found = by_id.find(id.substr(0, end)); found != by_id.end())
      return &kernels[found->second];
  }
  return nullptr;
}

absl::Status Manifest::Add(ManifestKernel kernel, const ManifestOverrides& overrides) {
  if (!overrides.targets.empty()) {
    CUBINET_ASSIGN_OR_RETURN(kernel.targets, TargetList::Parse(overrides.targets));
  }
  if (!overrides.toolchain.empty()) kernel.task.toolchain = overrides.toolchain;
  if (!overrides.host.empty()) kernel.task.options.host = overrides.host;
  if (kernel.targets.All().empty()) {
    return Rejected(kernel.place, ": ", kernel.id,
                    " has no targets: give them in the manifest, or with -t");
  }
  if (kernels.size() == kMaxManifestKernels)
    return Rejected(kernel.place, ": more than ", kMaxManifestKernels, " kernels");
  const auto [first, is_new] = by_id.emplace(kernel.id, kernels.size());
  if (!is_new) {
    const std::string& other = kernels[first->second].place;
    return Rejected(kernel.place, ": the id '", kernel.id, "' ",
                    other == kernel.place
                        ? "is the same for two points of the matrix: put each {variable} into it"
                        : "is already used at " + other);
  }
  kernels.push_back(std::move(kernel));
  return absl::OkStatus();
}

bool IsManifestPath(const std::string& path) {
  const std::string extension = LowerCaseExtension(path);
  return extension == ".toml" || extension == ".jsonl" || extension == ".ndjson" ||
         IsDirectory(path);
}

absl::StatusOr<Manifest> ReadManifest(std::string path, const ManifestOverrides& overrides) {
  Manifest manifest{.path = std::move(path)};
  CUBINET_RETURN_IF_ERROR(IsDirectory(manifest.path) ? ReadRecord(overrides, manifest)
                                                     : ReadText(overrides, manifest));
  if (manifest.kernels.empty()) return Rejected(manifest.path, ": it has no kernel");
  return manifest;
}

}  // namespace cubinet
