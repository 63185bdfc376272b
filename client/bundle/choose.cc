#include "client/bundle/choose.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/types/target_limits.h"

namespace cubinet {
namespace {

using Suffix = Target::Suffix;

// Jetson's GPUs run only code that was made for them, and theirs runs nowhere else.
bool IsJetson(int capability) {
  return std::ranges::count(std::array{53, 62, 72, 87, 101, 110}, capability) != 0;
}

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

const Variant* Best(const Entry& entry, bool ptx, int capability) {
  const Variant* best = nullptr;
  std::optional<int> best_rank;
  for (const Variant& variant : entry.variants) {
    const std::optional<int> rank = Rank(variant.kernel.target, ptx, capability);
    if (variant.kernel.assembled == ptx || rank <= best_rank) continue;
    if (!CheckSharedMemoryFits(variant.kernel, capability).ok()) continue;
    best = &variant;
    best_rank = rank;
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

// The first driver of each CUDA release.
constexpr auto kDrivers = std::to_array<std::pair<int, int>>({
    {450, 11000},
    {525, 12000},
    {530, 12010},
    {535, 12020},
    {545, 12030},
    {550, 12040},
    {555, 12050},
    {560, 12060},
    {565, 12070},
    {570, 12080},
    {575, 12090},
    {580, 13000},
    {590, 13010},
    {595, 13020},
    {610, 13030},
    {615, 13040},
    {620, 13050},
});
// Drivers' numbers go up by this much from one CUDA release to the next, or by more.
constexpr int kDriverStep = 5;

std::string DriverFor(int cuda) {
  const auto* row = std::ranges::find(kDrivers, cuda, &std::pair<int, int>::second);
  return row == kDrivers.end() ? absl::StrCat("one of CUDA ", CudaName(cuda))
                               : absl::StrCat(row->first, " or newer");
}

template <typename... Pieces>
absl::Status Unfit(const Pieces&... pieces) {
  return absl::FailedPreconditionError(absl::StrCat(pieces...));
}

std::string TargetsThatWouldDo(int capability) {
  const std::string exact = absl::StrCat("sm_", capability);
  std::string targets = exact;
  if (capability >= 90) absl::StrAppend(&targets, " or ", exact, "a");
  if (capability >= 100 && !IsJetson(capability)) {
    absl::StrAppend(&targets, " or sm_", capability / 10, "0f");
  }
  return targets;
}

}  // namespace

std::string CudaName(int number) { return absl::StrCat(number / 1000, ".", number % 1000 / 10); }

std::string Device::Name() const { return absl::StrCat(capability / 10, ".", capability % 10); }

absl::StatusOr<Device> ParseDevice(absl::string_view capability, absl::string_view driver) {
  const absl::StatusOr<Target> target = Target::Parse(capability);
  if (!target.ok())
    return Rejected("'", capability, "' is no compute capability: write one like 10.3");
  Device device{.capability = target->number()};
  if (driver.empty()) return device;
  int major = 0;
  if (absl::SimpleAtoi(driver.substr(0, driver.find('.')), &major) && major >= 11 && major < 100) {
    device.driver_cuda = std::max(CudaNumber(driver), 1000 * major);
  }
  for (const auto& [first, cuda] : kDrivers) {
    if (major >= first) device.driver_cuda = cuda;
  }
  // As cuDriverGetVersion writes it.
  if (major >= 10000) device.driver_cuda = major;
  device.driver_may_know_more = major >= kDrivers.back().first + kDriverStep && major < 10000;
  if (device.driver_cuda != 0) return device;
  return Rejected("'", driver,
                  "' is no driver: give its version, such as 580, or its CUDA, such as 13.0");
}

absl::StatusOr<const Variant*> ChooseVariant(const Entry& entry, const Device& device,
                                             bool allow_ptx) {
  const int cuda = CudaNumber(entry.toolchain.version);
  const int driver = device.driver_cuda != 0 ? device.driver_cuda : cuda;
  const char* doubt = device.driver_may_know_more
                          ? " (or more: it is newer than this Cubinet, so give its CUDA version)"
                          : "";
  if (cuda / 1000 > driver / 1000) {
    return Unfit("this is CUDA ", CudaName(cuda), " code, and the driver runs CUDA ",
                 CudaName(driver), " at most", doubt, ". Upgrade the driver to ",
                 DriverFor(cuda / 1000 * 1000), ", or compile with a CUDA ", driver / 1000,
                 " toolchain");
  }
  if (const Variant* cubin = Best(entry, false, device.capability)) return cubin;
  const Variant* ptx = Best(entry, true, device.capability);
  if (ptx != nullptr && allow_ptx && cuda <= driver) return ptx;

  for (const Variant& variant : entry.variants) {
    if (!Rank(variant.kernel.target, !variant.kernel.assembled, device.capability)) continue;
    const absl::Status fits = CheckSharedMemoryFits(variant.kernel, device.capability);
    if (!fits.ok()) return Unfit(fits.message());
  }
  std::string other_way;
  if (ptx != nullptr) {
    other_way = cuda <= driver ? ", or allow PTX, which the driver then compiles at start-up"
                               : absl::StrCat(". The PTX is from CUDA ", CudaName(cuda),
                                              ", and the driver knows ", CudaName(driver), doubt);
  }
  return Unfit("there is code for ", absl::StrJoin(entry.Targets().Names(), ", "),
               ", and none of it runs on a GPU of compute capability ", device.Name(),
               ". Compile for ", TargetsThatWouldDo(device.capability), other_way);
}

}  // namespace cubinet
