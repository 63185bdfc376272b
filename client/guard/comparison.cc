#include "client/guard/comparison.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/guard/occupancy.h"

namespace cubinet {
namespace {

// Loads or stores, by their width in bytes.
using Accesses = std::map<uint32_t, InstructionCounts>;

constexpr double kWeightOfAbsence = 1000;
// A few more narrow accesses beside all the old wide ones are an unrolled tail, unless they take
// the mean width down this far.
constexpr double kDilution = 0.75;

// Ranks a change by its ratio, in either direction. Adding 1 keeps a change from 0 finite.
double Weight(double before, double after) {
  return (std::max(before, after) + 1) / (std::min(before, after) + 1) - 1;
}

// The width through which the average byte goes. Unrolling a loop hardly moves it.
double MeanWidth(const Accesses& accesses) {
  double bytes = 0;
  double weighted = 0;
  for (const auto& [width, opcodes] : accesses) {
    bytes += static_cast<double>(width) * TotalOf(opcodes);
    weighted += static_cast<double>(width) * width * TotalOf(opcodes);
  }
  return bytes == 0 ? 0 : weighted / bytes;
}

uint64_t CountBelow(const Accesses& accesses, uint32_t limit) {
  uint64_t count = 0;
  for (const auto& [width, opcodes] : accesses) count += width < limit ? TotalOf(opcodes) : 0;
  return count;
}

// "8 x 16 bytes, 1 x 4 bytes".
std::string Widths(const Accesses& accesses) {
  std::vector<std::string> parts;
  for (const auto& [width, opcodes] : accesses)
    parts.insert(parts.begin(),
                 absl::StrCat(TotalOf(opcodes), " x ", width, width == 1 ? " byte" : " bytes"));
  return parts.empty() ? "none" : absl::StrJoin(parts, ", ");
}

std::string Opcodes(const Accesses& accesses) {
  std::vector<std::string> names;
  for (const auto& [width, opcodes] : accesses) {
    for (const auto& [opcode, count] : opcodes) names.push_back(opcode);
  }
  return names.empty() ? "none" : absl::StrJoin(names.rbegin(), names.rend(), " ");
}

class Comparer {
 public:
  Comparer(const Specimen& before, const Specimen& after, const Thresholds& limits,
           std::vector<Change>& changes)
      : before_(before), after_(after), limits_(limits), changes_(changes) {}

  void Run() {
    // SASS is what runs. PTX is compared only where one side has nothing else.
    const bool assembled = before_.kernel.assembled && after_.kernel.assembled;
    const InstructionCounts old_counts = assembled ? before_.sass : PtxCounts(before_.kernel);
    const InstructionCounts new_counts = assembled ? after_.sass : PtxCounts(after_.kernel);
    Profile old_profile = Profile::Of(old_counts);
    Profile new_profile = Profile::Of(new_counts);
    // A kind of access that only the new code has is compared too.
    for (const auto& [kind, accesses] : new_profile.accesses)
      old_profile.accesses.try_emplace(kind);
    for (const auto& [kind, accesses] : old_profile.accesses)
      CompareWidths(kind, accesses, new_profile.accesses[kind], assembled);
    AddLoss("tensor-core instructions", old_profile.tensor_core, new_profile.tensor_core);
    AddLoss("async-copy instructions", old_profile.async_copies, new_profile.async_copies);
    Add("local-memory instructions", old_profile.local_accesses, new_profile.local_accesses, "",
        !assembled && old_profile.local_accesses == 0);
    if (assembled) CompareResources(before_.kernel, after_.kernel);
    const uint64_t old_total = TotalOf(old_counts);
    const uint64_t new_total = TotalOf(new_counts);
    Add("instructions", old_total, new_total, "",
        limits_.growth_percent != 0 &&
            100 * new_total > (100 + uint64_t{limits_.growth_percent}) * old_total);
  }

 private:
  void Add(const char* metric, uint64_t before, uint64_t after, const char* unit, bool regression) {
    if (before == after) return;
    changes_.push_back({metric, absl::StrCat(metric, ": ", before, " -> ", after, unit), regression,
                        Weight(before, after)});
  }

  void AddLoss(const char* metric, uint64_t before, uint64_t after) {
    Add(metric, before, after, "",
        after < before && 100 * (before - after) > limits_.loss_percent * before);
  }

  void CompareWidths(const std::string& kind, const Accesses& before, const Accesses& after,
                     bool assembled) {
    if (Widths(before) == Widths(after)) return;
    const double old_width = MeanWidth(before);
    const double new_width = MeanWidth(after);
    // Wide accesses that merely went away did not become narrow ones.
    const uint32_t widest = before.empty() ? 0 : before.rbegin()->first;
    const bool fewer_wide = CountBelow(after, UINT32_MAX) - CountBelow(after, widest) <
                            CountBelow(before, UINT32_MAX) - CountBelow(before, widest);
    const bool narrowed = CountBelow(after, widest) > CountBelow(before, widest) &&
                          new_width < old_width * (fewer_wide ? 1 : kDilution);
    std::string text = absl::StrCat(kind, narrowed ? " narrowed: " : ": ", Widths(before), " -> ",
                                    Widths(after), " (", Opcodes(before), " -> ", Opcodes(after));
    const Accesses old_ptx = Profile::Of(PtxCounts(before_.kernel)).accesses[kind];
    const Accesses new_ptx = Profile::Of(PtxCounts(after_.kernel)).accesses[kind];
    if (assembled && narrowed && !old_ptx.empty() && !new_ptx.empty())
      absl::StrAppend(&text, "; ", Opcodes(old_ptx), " -> ", Opcodes(new_ptx));
    const bool regression =
        narrowed && 100 * (old_width - new_width) > limits_.narrowing_percent * old_width;
    changes_.push_back({kind, text + ")", regression, Weight(old_width, new_width)});
  }

  void CompareResources(const KernelInfo& before, const KernelInfo& after) {
    const auto grew = [&](uint64_t from, uint64_t to) { return to > from + limits_.spill_bytes; };
    if (before.spill_bytes && after.spill_bytes)
      Add("spills", *before.spill_bytes, *after.spill_bytes, " bytes",
          grew(*before.spill_bytes, *after.spill_bytes));
    Add("local memory", before.stack_bytes, after.stack_bytes, " bytes",
        grew(before.stack_bytes, after.stack_bytes));
    const uint64_t old_occupancy = OccupancyPercent(before);
    const uint64_t new_occupancy = OccupancyPercent(after);
    Add("occupancy", old_occupancy, new_occupancy, "%",
        new_occupancy + limits_.occupancy_points < old_occupancy);
    Add("registers", before.registers, after.registers, "", false);
    Add("shared memory", before.static_shared_bytes + before.dynamic_shared_bytes,
        after.static_shared_bytes + after.dynamic_shared_bytes, " bytes", false);
  }

  const Specimen& before_;
  const Specimen& after_;
  const Thresholds& limits_;
  std::vector<Change>& changes_;
};

std::pair<bool, double> Badness(const Change& change) { return {change.regression, change.weight}; }

}  // namespace

InstructionCounts Specimen::Counts() const { return kernel.assembled ? sass : PtxCounts(kernel); }

std::string KernelDiff::Title() const {
  return absl::StrCat(id, " (", target, relocatable ? ", relocatable)" : ")",
                      member.empty() ? "" : " in ", member);
}

void Compare(KernelDiff& diff, const Thresholds& thresholds) {
  if (!diff.after) diff.changes = {{"kernel", "the kernel is missing", true, kWeightOfAbsence}};
  if (!diff.before) diff.changes = {{"kernel", "the kernel is new"}};
  if (diff.before && diff.after)
    Comparer(*diff.before, *diff.after, thresholds, diff.changes).Run();
  std::ranges::stable_sort(diff.changes, std::greater(), Badness);
}

bool RanksBefore(const KernelDiff& first, const KernelDiff& second) {
  const auto worst = [](const KernelDiff& diff) {
    return diff.changes.empty() ? std::pair(false, -1.0) : Badness(diff.changes[0]);
  };
  return worst(first) > worst(second);
}

}  // namespace cubinet
