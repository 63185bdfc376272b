#include "client/cli/farm/shelf_diff.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/in_order.h"
#include "base/status.h"
#include "client/cli/farm/disassembler.h"
#include "client/cli/farm/subject.h"

namespace cubinet {
namespace {

using Sides = std::array<std::optional<Variant>, 2>;
// By id and target.
using Pairs = std::map<std::pair<std::string, std::string>, Sides>;

absl::StatusOr<Pairs> PairsOf(const std::array<const Shelf*, 2>& shelves) {
  std::map<std::string, std::array<std::vector<Variant>, 2>> by_id;
  for (size_t side = 0; side < 2; ++side) {
    const absl::Status read = shelves[side]->ForEach([&](Entry entry) {
      by_id[entry.id][side] = std::move(entry.variants);
      return absl::OkStatus();
    });
    if (!read.ok()) return Rejected(read.message());
  }
  Pairs pairs;
  for (auto& [id, sides] : by_id) {
    // A cubin can then be compared with PTX for its target.
    const bool alone = sides[0].size() == 1 && sides[1].size() == 1 &&
                       sides[0][0].kernel.target == sides[1][0].kernel.target;
    for (size_t side = 0; side < 2; ++side) {
      for (Variant& variant : sides[side]) {
        Sides& pair = pairs[{id, alone ? variant.kernel.target.Name() : variant.TargetName()}];
        pair[side] = std::move(variant);
      }
    }
  }
  return pairs;
}

bool IsIdentical(const Sides& sides) {
  return sides[0] && sides[1] && sides[0]->digest == sides[1]->digest &&
         sides[0]->kernel.symbol == sides[1]->kernel.symbol &&
         sides[0]->kernel.dynamic_shared_bytes == sides[1]->kernel.dynamic_shared_bytes;
}

class ShelfDiff {
 public:
  ShelfDiff(Session& session, const std::array<const Shelf*, 2>& shelves)
      : session_(session), shelves_(shelves), disassembler_(session) {}

  absl::StatusOr<std::vector<std::string>> Listing(const Sides& sides, size_t side) {
    if (!sides[0] || !sides[1]) return std::vector<std::string>();
    CUBINET_ASSIGN_OR_RETURN(const Variant variant,
                             WithCode(*shelves_[side], *sides[side], session_));
    if (variant.kernel.assembled) return disassembler_.InstructionsOf(variant);
    std::vector<std::string> lines = absl::StrSplit(*variant.code, '\n', absl::SkipWhitespace());
    for (std::string& line : lines) absl::StripAsciiWhitespace(&line);
    return lines;
  }

  absl::StatusOr<KernelDiff> Judge(const Pairs::value_type& pair, const Thresholds& thresholds) {
    const auto& [name, sides] = pair;
    KernelDiff diff{name.first, name.second};
    for (size_t side = 0; side < 2; ++side) {
      if (!sides[side]) continue;
      Specimen specimen{sides[side]->kernel, sides[side]->digest};
      if (specimen.kernel.assembled) {
        CUBINET_ASSIGN_OR_RETURN(const std::vector<std::string> instructions, Listing(sides, side));
        specimen.sass = SassCounts(instructions);
      }
      (side == 0 ? diff.before : diff.after) = std::move(specimen);
    }
    if (sides[0] && sides[1] && sides[0]->kernel.assembled != sides[1]->kernel.assembled &&
        (sides[0]->kernel.ptx_instructions.empty() || sides[1]->kernel.ptx_instructions.empty())) {
      return Rejected(
          "one side has only PTX and the other only machine code; compile the PTX with -t");
    }
    Compare(diff, thresholds);
    return diff;
  }

 private:
  Session& session_;
  const std::array<const Shelf*, 2> shelves_;
  Disassembler disassembler_;
};

}  // namespace

absl::StatusOr<DiffReport> CompareShelves(Session& session, const Shelf& before, const Shelf& after,
                                          const Thresholds& thresholds, size_t listings) {
  CUBINET_ASSIGN_OR_RETURN(const Pairs pairs, PairsOf({&before, &after}));
  DiffReport report{before.name(), after.name()};
  std::vector<const Pairs::value_type*> differing;
  for (const auto& pair : pairs) {
    if (!IsIdentical(pair.second)) differing.push_back(&pair);
  }
  report.identical = pairs.size() - differing.size();

  ShelfDiff judge(session, {&before, &after});
  absl::Status status;
  ProduceInOrder(
      differing.size(), BatchSettings().jobs,
      [&](size_t index) { return judge.Judge(*differing[index], thresholds); },
      [&](size_t index, absl::StatusOr<KernelDiff> diff) {
        if (!diff.ok()) status = WithContext(diff.status(), differing[index]->first.first);
        if (diff.ok()) report.diffs.push_back(*std::move(diff));
        return status.ok();
      });
  CUBINET_RETURN_IF_ERROR(status);
  Rank(report.diffs);
  report.listings.resize(std::min(listings, report.diffs.size()));
  for (size_t i = 0; i < report.listings.size(); ++i) {
    for (size_t side = 0; side < 2; ++side) {
      CUBINET_ASSIGN_OR_RETURN(
          report.listings[i][side],
          judge.Listing(pairs.at({report.diffs[i].id, report.diffs[i].target}), side));
    }
  }
  return report;
}

}  // namespace cubinet
