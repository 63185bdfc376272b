#include "client/stand_ins/nvcc_targets.h"

#include "absl/strings/str_split.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

absl::Status NotServed() { return Rejected("these targets"); }

absl::Status AddCode(const std::string& architecture, const std::string& code,
                     TargetList& targets) {
  const absl::StatusOr<Target> target = Target::Parse(code);
  // We make no machine code for another target than the one that its PTX was made for.
  if (!target.ok() || target->PtxName() != architecture) return NotServed();
  if (code == architecture) {
    targets.ptx.insert(*target);
  } else if (code == target->Name()) {
    targets.cubins.insert(*target);
  } else {
    return NotServed();
  }
  return absl::OkStatus();
}

// "arch=compute_90,code=[sm_90,compute_90]".
absl::Status AddPair(const std::string& pair, TargetList& targets) {
  const std::vector<std::string> parts =
      absl::StrSplit(pair, absl::ByAnyChar("=,[]\""), absl::SkipEmpty());
  if (parts.size() < 4 || parts[0] != "arch" || parts[2] != "code") return NotServed();
  for (size_t i = 3; i < parts.size(); ++i)
    CUBINET_RETURN_IF_ERROR(AddCode(parts[1], parts[i], targets));
  return absl::OkStatus();
}

// An -arch without -code stands for its own code.
absl::Status AddShorthand(const std::string& architecture, Format emit, TargetList& targets) {
  const absl::StatusOr<Target> target = Target::Parse(architecture);
  if (!target.ok()) return NotServed();
  CUBINET_RETURN_IF_ERROR(AddCode(target->PtxName(), architecture, targets));
  if (emit != Format::kFatbin) return absl::OkStatus();
  // nvcc adds PTX, and for an sm_ target with a suffix also that without it.
  targets.ptx.insert(*target);
  if (architecture == target->Name())
    targets.ptx.insert(*Target::Parse(absl::StrCat(target->number())));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TargetList> NvccTargets::Resolve(Format emit) const {
  TargetList targets;
  for (const std::string& pair : pairs) CUBINET_RETURN_IF_ERROR(AddPair(pair, targets));
  if (architectures.size() > 1 || (architectures.empty() && !codes.empty())) return NotServed();
  if (!architectures.empty() && codes.empty())
    CUBINET_RETURN_IF_ERROR(AddShorthand(architectures[0], emit, targets));
  for (const std::string& code : codes)
    CUBINET_RETURN_IF_ERROR(AddCode(architectures[0], code, targets));

  const size_t count = targets.All().size();
  if (count == 0 || (count > 1 && emit != Format::kFatbin)) return NotServed();
  if (emit == Format::kCubin && !targets.ptx.empty()) return NotServed();
  return targets;
}

}  // namespace cubinet
