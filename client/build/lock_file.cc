#include "client/build/lock_file.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/manifest/manifest_values.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/toolchain/install.h"
#include "core/toolchain/lock.h"
#include "core/types/host.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

constexpr int64_t kFormatVersion = 1;

// Names hold no control character but the tab, which TOML takes as it is.
std::string Quoted(const std::string& text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

std::string Short(const Digest& digest) { return digest.Hex().substr(0, 12); }

// Whether a manifest that says `written` means the toolchain `locked`, or its companion.
bool IsNameOf(const std::string& written, const std::string& locked) {
  const std::string base = NameWithoutHost(locked);
  return absl::EqualsIgnoreCase(written, locked) || absl::EqualsIgnoreCase(written, base) ||
         "cuda-" + written == base;
}

// What a bundle says of a kernel and its code does not.
std::string MetadataOf(const ManifestKernel& kernel) {
  KeyBuilder key("locked-metadata/1");
  key.Add("name", kernel.name).Add("shared", kernel.task.options.dynamic_shared_bytes);
  for (const auto& [name, value] : kernel.tags) key.Add("tag", name).Add("value", value);
  return key.Finish().Hex().substr(0, 32);
}

absl::StatusOr<std::map<std::string, Digest>> Digests(const ManifestValues& values,
                                                      const toml::node& node,
                                                      const ManifestValues::Variables& texts) {
  std::map<std::string, Digest> digests;
  for (const auto& [name, hex] : texts) {
    const absl::StatusOr<Digest> digest = Digest::FromHex(hex);
    if (!digest.ok()) return values.Error(node, name, ": ", digest.status().message());
    digests[name] = *digest;
  }
  return digests;
}

}  // namespace

absl::StatusOr<BuildLock> BuildLock::Read(const std::string& path) {
  const absl::StatusOr<std::string> bytes = ReadFile(path);
  if (!bytes.ok()) return Rejected(bytes.status().message(), "; `cubinet build --lock` writes it");
  CUBINET_ASSIGN_OR_RETURN(const std::string text, CleanText(path, *bytes));
  const ManifestValues values(path);
  CUBINET_ASSIGN_OR_RETURN(const toml::table top, values.Parse(text));
  const int64_t format = top["format"].value_or(int64_t{0});
  if (format > kFormatVersion)
    return Rejected(path, ": lock format ", format, " needs a newer Cubinet");
  if (format != kFormatVersion || !top["toolchains"].is_table() || !top["kernels"].is_table())
    return Rejected(path, " is no lock file of `cubinet build`");

  BuildLock lock;
  CUBINET_ASSIGN_OR_RETURN(const auto toolchains,
                           values.TextTable(*top.get("toolchains"), "toolchains"));
  CUBINET_ASSIGN_OR_RETURN(lock.toolchains_, Digests(values, *top.get("toolchains"), toolchains));
  for (const auto& [id, node] : *top["kernels"].as_table()) {
    CUBINET_ASSIGN_OR_RETURN(auto texts, values.TextTable(node, "a kernel"));
    Kernel& kernel = lock.kernels_[std::string(id.str())];
    kernel.toolchain = texts["toolchain"];
    kernel.metadata = texts["metadata"];
    texts.erase("toolchain");
    texts.erase("metadata");
    if (!lock.toolchains_.contains(kernel.toolchain))
      return values.Error(node, "[toolchains] has no '", kernel.toolchain, "'");
    CUBINET_ASSIGN_OR_RETURN(kernel.artifacts, Digests(values, node, texts));
  }
  return lock;
}

std::string BuildLock::Text() const {
  std::string text = absl::StrCat(
      "# Written by `cubinet build --lock`, and checked by `cubinet build --locked`.\nformat = ",
      kFormatVersion, "\n\n[toolchains]\n");
  for (const auto& [name, digest] : toolchains_)
    absl::StrAppend(&text, Quoted(name), " = \"", digest.Hex(), "\"\n");
  for (const auto& [id, kernel] : kernels_) {
    absl::StrAppend(&text, "\n[kernels.", Quoted(id), "]\ntoolchain = ", Quoted(kernel.toolchain),
                    "\nmetadata = ", Quoted(kernel.metadata), "\n");
    for (const auto& [target, digest] : kernel.artifacts)
      absl::StrAppend(&text, target, " = \"", digest.Hex(), "\"\n");
  }
  return text;
}

std::set<std::string> BuildLock::Targets() const {
  std::set<std::string> targets;
  for (const auto& [id, kernel] : kernels_) {
    for (const auto& [target, digest] : kernel.artifacts) targets.insert(target);
  }
  return targets;
}

void BuildLock::Add(const KernelOutcome& outcome, const Catalog& catalog) {
  Kernel& kernel = kernels_[outcome.kernel->id];
  kernel.metadata = MetadataOf(*outcome.kernel);
  for (const TargetOutcome& job : outcome.jobs) {
    const Artifact& artifact = *job.result.artifact;
    // A companion's digest covers one machine's g++ and system headers, which others lack. If
    // theirs change the code, its digest shows that.
    const ToolchainId toolchain =
        catalog.Find(NameWithoutHost(artifact.toolchain.name)).value_or(artifact.toolchain);
    kernel.toolchain = toolchain.name;
    kernel.artifacts[job.target] = artifact.digest;
    if (toolchains_.contains(toolchain.name)) continue;
    const absl::StatusOr<ToolchainLock> shipped = FindShippedLock(toolchain.digest.Hex());
    toolchains_[toolchain.name] = shipped.ok() ? shipped->digests.at("x86_64") : toolchain.digest;
  }
}

void BuildLock::AdaptTo(const Catalog& catalog) {
  for (auto& [name, locked] : toolchains_) {
    if (catalog.Find(locked.Hex()).ok()) continue;
    const absl::StatusOr<ToolchainLock> shipped = FindShippedLock(locked.Hex());
    if (!shipped.ok()) continue;
    for (const auto& [processor, digest] : shipped->digests) {
      // A server with no toolchain may be the per-user one, which is about to get its first.
      const bool will_have_it = !catalog.HasToolchain() && processor == kThisProcessor;
      if (will_have_it || catalog.Find(digest.Hex()).ok()) locked = digest;
    }
  }
}

std::vector<std::string> BuildLock::ApplyTo(Manifest& manifest, bool some_targets) const {
  std::vector<std::string> drift;
  for (ManifestKernel& kernel : manifest.kernels) {
    const auto locked = kernels_.find(kernel.id);
    if (locked == kernels_.end()) {
      drift.push_back(kernel.id + " is not in the lock");
      continue;
    }
    // The name may stand for a later toolchain by now, with more headers.
    const std::string& toolchain = locked->second.toolchain;
    if (kernel.task.toolchain.empty() || IsNameOf(kernel.task.toolchain, toolchain))
      kernel.task.toolchain = toolchains_.at(toolchain).Hex();
    if (MetadataOf(kernel) != locked->second.metadata)
      drift.push_back(kernel.id + ": its name, tags or dynamic shared memory have changed");
    std::map<std::string, Digest> left = locked->second.artifacts;
    for (const std::string& target : kernel.targets.Names()) {
      if (left.erase(target) == 0)
        drift.push_back(absl::StrCat(kernel.id, " for ", target, " is not in the lock"));
    }
    if (!some_targets && !left.empty())
      drift.push_back(
          absl::StrCat(kernel.id, " for ", left.begin()->first, " is no longer in the manifest"));
  }
  for (const auto& [id, kernel] : kernels_) {
    if (!manifest.by_id.contains(id)) drift.push_back(id + " is no longer in the manifest");
  }
  return drift;
}

std::vector<std::string> BuildLock::DriftOf(const KernelOutcome& outcome) const {
  const std::string& id = outcome.kernel->id;
  const Kernel& locked = kernels_.at(id);
  const Digest& toolchain = toolchains_.at(locked.toolchain);
  const bool asked_for_it = outcome.kernel->task.toolchain == toolchain.Hex();
  std::vector<std::string> drift;
  for (const TargetOutcome& job : outcome.jobs) {
    const auto& artifact = job.result.artifact;
    if (absl::IsFailedPrecondition(job.status) && asked_for_it) {
      return {absl::StrCat(id, ": the server cannot use the locked toolchain ", locked.toolchain,
                           " (", Short(toolchain), "); ", HowToAdd(locked.toolchain, toolchain))};
    }
    if (!artifact.ok()) continue;
    if (!asked_for_it && artifact->toolchain.digest != toolchain) {
      return {absl::StrCat(id, ": the toolchain is ", artifact->toolchain.name, " (",
                           Short(artifact->toolchain.digest), "), and the lock has ",
                           locked.toolchain, " (", Short(toolchain), ")")};
    }
    if (const Digest& wanted = locked.artifacts.at(job.target); artifact->digest != wanted) {
      drift.push_back(absl::StrCat(id, " for ", job.target, ": the code is ",
                                   Short(artifact->digest), ", and the lock has ", Short(wanted)));
    }
  }
  return drift;
}

}  // namespace cubinet
