#include "core/formats/describe.h"

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/formats/cubin.h"
#include "core/formats/fatbin.h"
#include "core/formats/ptx.h"

namespace cubinet {
namespace {

absl::StatusOr<std::vector<FatbinEntry>> EntriesOf(const std::string& content) {
  if (LooksLikeFatbin(content)) return ReadFatbin(content);
  if (LooksLikeCubin(content)) {
    CUBINET_ASSIGN_OR_RETURN(const CubinInfo cubin, ReadCubin(content));
    return std::vector<FatbinEntry>{{Format::kCubin, cubin.target, content}};
  }
  const auto ptx = ReadPtx(content);
  // ReadPtx() takes any bytes, and would find PTX that is embedded in a host program or library.
  if (!ptx.ok() || absl::StartsWith(content, "\177ELF")) {
    return Rejected("not a cubin, a fatbin or PTX");
  }
  return std::vector<FatbinEntry>{{Format::kPtx, ptx->target, content}};
}

}  // namespace

absl::StatusOr<Artifact> DescribeCode(std::string content) {
  CUBINET_ASSIGN_OR_RETURN(const std::vector<FatbinEntry> entries, EntriesOf(content));
  Artifact artifact{.format = LooksLikeFatbin(content) ? Format::kFatbin : entries[0].format,
                    .digest = Digest::Of(content)};
  const auto add = [&](std::vector<KernelInfo> kernels, const Target& target) {
    for (KernelInfo& kernel : kernels) {
      kernel.target = target;
      artifact.kernels.push_back(std::move(kernel));
    }
  };
  for (const FatbinEntry& entry : entries) {
    if (entry.format != Format::kCubin) continue;
    CUBINET_ASSIGN_OR_RETURN(CubinInfo cubin, ReadCubin(entry.content));
    artifact.targets.cubins.insert(*entry.target);
    if (!cubin.toolchain_version.empty()) artifact.toolchain.version = cubin.toolchain_version;
    add(std::move(cubin.kernels), *entry.target);
  }
  for (const FatbinEntry& entry : entries) {
    if (entry.format != Format::kPtx) continue;
    CUBINET_ASSIGN_OR_RETURN(PtxInfo ptx, ReadPtx(entry.content));
    artifact.targets.ptx.insert(*entry.target);
    // A cubin for the same target has described these kernels already.
    if (!artifact.targets.cubins.contains(*entry.target))
      add(std::move(ptx.kernels), *entry.target);
  }
  artifact.content = std::move(content);
  return artifact;
}

}  // namespace cubinet
