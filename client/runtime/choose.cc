#include "client/runtime/choose.h"

#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"

namespace cubinet {
namespace {

using Suffix = Target::Suffix;

// Jetson's GPUs run only code that was made for them, and theirs runs nowhere else.
bool IsJetson(int capability) { return capability == 87 || capability == 101 || capability == 110; }

// Higher is better; nothing if it cannot run.
std::optional<int> Rank(const Target& target, bool ptx, int capability) {
  const int number = target.number();
  const bool exact = number == capability;
  const bool older_minor = number / 10 == capability / 10 && number < capability &&
                           !IsJetson(number) && !IsJetson(capability);
  switch (target.suffix()) {
    case Suffix::kExact:
      return exact ? std::optional(5000) : std::nullopt;
    case Suffix::kFamily:
      return exact || older_minor ? std::optional(3000 + number) : std::nullopt;
    default:
      if (exact) return 4000;
      return older_minor || (ptx && number < capability) ? std::optional(number) : std::nullopt;
  }
}

std::optional<Target> Best(const std::set<Target>& targets, bool ptx, int capability) {
  std::optional<Target> best;
  for (const Target& target : targets) {
    const std::optional<int> rank = Rank(target, ptx, capability);
    if (rank && (!best || rank > Rank(*best, ptx, capability))) best = target;
  }
  return best;
}

// In the driver's notation; 0 if unknown.
int CudaNumber(absl::string_view version) {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(version, '.');
  int major = 0;
  int minor = 0;
  const bool ok = absl::SimpleAtoi(parts.first, &major) && absl::SimpleAtoi(parts.second, &minor);
  return ok && major < 1000 && minor < 100 ? 1000 * major + 10 * minor : 0;
}

std::string CudaName(int number) { return absl::StrCat(number / 1000, ".", number % 1000 / 10); }

}  // namespace

absl::StatusOr<Choice> ChooseTarget(const TargetList& available,
                                    absl::string_view toolchain_version, const Device& device) {
  const int cuda = CudaNumber(toolchain_version);
  if (cuda / 1000 > device.driver_cuda / 1000) {
    return absl::FailedPreconditionError(
        absl::StrCat("this is CUDA ", CudaName(cuda), " code, and the driver runs CUDA ",
                     CudaName(device.driver_cuda), " at most. Upgrade the driver",
                     cuda / 1000 == 13 ? " to 580 or newer" : "", ", or compile with a CUDA ",
                     device.driver_cuda / 1000, " toolchain"));
  }
  if (const auto cubin = Best(available.cubins, false, device.capability)) return Choice{*cubin};
  const auto ptx = Best(available.ptx, true, device.capability);
  if (ptx && cuda <= device.driver_cuda) return Choice{*ptx, true};

  const std::string wanted = absl::StrCat("sm_", device.capability);
  std::string remedy = wanted;
  if (device.capability >= 90) absl::StrAppend(&remedy, " or ", wanted, "a");
  if (device.capability >= 100 && !IsJetson(device.capability)) {
    absl::StrAppend(&remedy, " or sm_", device.capability / 10, "0f");
  }
  return absl::FailedPreconditionError(
      absl::StrCat("there is code for ", absl::StrJoin(available.Names(), ", "),
                   ", and none of it runs on a GPU of compute capability ", device.capability / 10,
                   ".", device.capability % 10,
                   ptx ? absl::StrCat(" (the PTX is from CUDA ", CudaName(cuda),
                                      ", and the driver knows ", CudaName(device.driver_cuda), ")")
                       : "",
                   ". Compile for ", remedy));
}

}  // namespace cubinet
