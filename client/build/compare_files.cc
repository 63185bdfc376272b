#include "client/build/compare_files.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/build/batch.h"
#include "client/build/disassembler.h"
#include "client/guard/constant_banks.h"
#include "client/inventory/pairing.h"
#include "core/base/in_order.h"
#include "core/base/status.h"
#include "core/formats/sass.h"

namespace cubinet {
namespace {

using Lines = std::vector<std::string>;
using Inventories = std::array<const Inventory*, 2>;

bool SameLaunch(const KernelInfo& before, const KernelInfo& after) {
  const auto place = [](const Parameter& each) { return std::pair(each.offset, each.size); };
  return std::ranges::equal(before.params, after.params, {}, place, place) &&
         before.max_threads == after.max_threads && before.required_block == after.required_block &&
         before.required_cluster == after.required_cluster &&
         before.grid_counts_clusters == after.grid_counts_clusters;
}

bool SameResources(const KernelInfo& before, const KernelInfo& after) {
  return before.registers == after.registers && before.stack_bytes == after.stack_bytes &&
         before.static_shared_bytes == after.static_shared_bytes &&
         before.dynamic_shared_bytes == after.dynamic_shared_bytes;
}

// For code whose counts of instructions say nothing.
std::string HowInstructionsDiffer(const Lines& before, const Lines& after) {
  const auto [old_line, new_line] = std::ranges::mismatch(before, after, SameButForNames);
  if (old_line == before.end() || new_line == after.end()) {
    return "the code differs in its scheduling or addresses, or in a function that it calls";
  }
  return absl::StrCat("the code differs, first at instruction ", old_line - before.begin() + 1,
                      ": ", *old_line, " -> ", *new_line);
}

// One side's module, and what is worked out from its code when that is first needed.
class OpenModule {
 public:
  OpenModule(const Module* module, Disassembler& disassembler)
      : module_(module), disassembler_(disassembler) {}

  const Module& module() const { return *module_; }

  absl::StatusOr<Fingerprint> FingerprintOf(const Part& part) {
    if (part.fingerprint) return *part.fingerprint;
    if (!fingerprints_) {
      CUBINET_ASSIGN_OR_RETURN(const std::string code, module_->read_code());
      CUBINET_ASSIGN_OR_RETURN(fingerprints_, FingerprintsOf(module_->format, code));
    }
    const auto found = fingerprints_->kernels.find(part.kernel.symbol);
    // A kernel whose code is not where it should be is as its whole module is.
    return found != fingerprints_->kernels.end() ? found->second : Fingerprint{module_->digest};
  }

  absl::StatusOr<Lines> SassOf(const Part& part) {
    if (!sass_) sass_ = disassembler_.FunctionsOf(module_->digest, module_->read_code);
    return Disassembler::InstructionsIn(*sass_, part.kernel.symbol);
  }

  // For the page. Empty if there is nothing to show.
  Lines ListingOf(const Part& part) {
    if (part.kernel.assembled) return SassOf(part).value_or(Lines());
    const std::string ptx = module_->read_code().value_or("");
    // From the kernel on, since the page shows only so many lines.
    const size_t start = ptx.find(absl::StrCat(".entry ", part.kernel.symbol, "("));
    Lines lines = absl::StrSplit(ptx.substr(start == std::string::npos ? 0 : start), '\n',
                                 absl::SkipWhitespace());
    for (std::string& line : lines) absl::StripAsciiWhitespace(&line);
    return lines;
  }

 private:
  const Module* module_;
  Disassembler& disassembler_;
  std::optional<Fingerprints> fingerprints_;
  std::optional<Disassembler::Listing> sass_;
};

struct Verdict {
  const PartPair* pair;
  // Nothing if the two are the same.
  std::optional<KernelDiff> diff;
  // Why their instructions were not compared.
  absl::Status no_sass;
};

// Judges the pairs that lie in the same two modules, so that each is read once.
class Judge {
 public:
  Judge(const Inventories& inventories, const PartPair& any_pair, Disassembler& disassembler)
      : modules_{OpenModule(ModuleOf(inventories, any_pair, 0), disassembler),
                 OpenModule(ModuleOf(inventories, any_pair, 1), disassembler)} {}

  // Null for a side that lacks the part.
  static const Module* ModuleOf(const Inventories& inventories, const PartPair& pair, size_t side) {
    const Part* part = pair.parts[side];
    return part == nullptr ? nullptr : &inventories[side]->modules[part->module];
  }

  absl::StatusOr<Verdict> VerdictOn(const PartPair& pair, const Thresholds& thresholds) {
    const auto [before, after] = pair.parts;
    Verdict verdict{&pair, Outline(pair)};
    KernelDiff& diff = *verdict.diff;
    if (before == nullptr || after == nullptr) {
      DescribeAbsence(pair, diff);
      return verdict;
    }
    const bool same_facts =
        SameLaunch(before->kernel, after->kernel) && SameResources(before->kernel, after->kernel);
    if (same_facts && modules_[0].module().digest == modules_[1].module().digest &&
        before->kernel.symbol == after->kernel.symbol) {
      return Verdict{&pair};
    }
    if (before->kind == Part::Kind::kUnread) {
      const bool newly_damaged = !modules_[1].module().damage.ok();
      diff.changes = {{"code", "its bytes differ, and cannot be examined", newly_damaged}};
      return verdict;
    }
    if (before->kernel.assembled != after->kernel.assembled) {
      CUBINET_RETURN_IF_ERROR(ComparePtxWithCubin(thresholds, diff));
      return verdict;
    }
    CUBINET_ASSIGN_OR_RETURN(const Fingerprint old_print, modules_[0].FingerprintOf(*before));
    CUBINET_ASSIGN_OR_RETURN(const Fingerprint new_print, modules_[1].FingerprintOf(*after));
    if (same_facts && old_print == new_print) return Verdict{&pair};

    const std::array<Lines, 2> sass = Disassemble(pair, verdict.no_sass);
    if (absl::IsUnavailable(verdict.no_sass)) return verdict.no_sass;
    diff.before->sass = SassCounts(sass[0]);
    diff.after->sass = SassCounts(sass[1]);
    Compare(diff, thresholds);
    if (!SameLaunch(before->kernel, after->kernel)) {
      diff.changes.push_back({"launch", "its parameters or launch bounds differ"});
    }
    AddUncountedChanges({&old_print, &new_print}, sass, verdict);
    return verdict;
  }

  std::array<Lines, 2> ListingsOf(const PartPair& pair) {
    const auto [before, after] = pair.parts;
    if (before == nullptr || after == nullptr || before->kind != Part::Kind::kKernel) return {};
    return {modules_[0].ListingOf(*before), modules_[1].ListingOf(*after)};
  }

 private:
  KernelDiff Outline(const PartPair& pair) const {
    KernelDiff diff{.target = pair.target};
    for (size_t side = 0; side < 2; ++side) {
      const Part* part = pair.parts[side];
      if (part == nullptr) continue;
      const Module& module = modules_[side].module();
      (side == 0 ? diff.before : diff.after) = Specimen{part->kernel, module.digest};
      diff.id = part->id;
      diff.relocatable = module.relocatable;
      const bool moved = !diff.member.empty() && diff.member != module.member;
      if (!module.member.empty()) {
        diff.member = moved ? absl::StrCat(diff.member, " -> ", module.member) : module.member;
      }
    }
    return diff;
  }

  void DescribeAbsence(const PartPair& pair, KernelDiff& diff) const {
    const bool is_new = pair.parts[0] == nullptr;
    const Part::Kind kind = pair.parts[is_new ? 1 : 0]->kind;
    if (pair.copy_remains) {
      diff.changes = {{"kernel", "one of its copies is gone"}};
    } else if (kind == Part::Kind::kKernel) {
      Compare(diff, {});
    } else if (is_new) {
      diff.changes = {{"code", "it is new", !modules_[1].module().damage.ok()}};
    } else {
      // A function may have been inlined, or a kernel of its module may use it now.
      diff.changes = {{"code", "it is missing", kind == Part::Kind::kUnread}};
    }
  }

  static absl::Status ComparePtxWithCubin(const Thresholds& thresholds, KernelDiff& diff) {
    const KernelInfo& before = diff.before->kernel;
    if (before.ptx_instructions.empty() || diff.after->kernel.ptx_instructions.empty()) {
      return Rejected(
          "one side has only PTX and the other only machine code; compile the PTX with -t");
    }
    Compare(diff, thresholds);
    diff.changes.push_back(
        {"code", before.assembled ? "machine code -> PTX" : "PTX -> machine code"});
    return absl::OkStatus();
  }

  // Both sides, or neither.
  std::array<Lines, 2> Disassemble(const PartPair& pair, absl::Status& failure) {
    std::array<Lines, 2> sass;
    for (size_t side = 0; side < 2 && pair.parts[side]->kernel.assembled; ++side) {
      absl::StatusOr<Lines> lines = modules_[side].SassOf(*pair.parts[side]);
      failure = lines.status();
      if (!lines.ok()) return {};
      sass[side] = *std::move(lines);
    }
    return sass;
  }

  // What neither the counts nor the resources show. Where those have moved, it goes without saying.
  static void AddUncountedChanges(const std::array<const Fingerprint*, 2>& prints,
                                  const std::array<Lines, 2>& sass, Verdict& verdict) {
    const auto& [before, after] = prints;
    std::vector<Change>& changes = verdict.diff->changes;
    const bool other_code = before->instructions != after->instructions;
    if (other_code && !verdict.no_sass.ok()) {
      changes.push_back({"code", "the code differs, and could not be disassembled"});
    }
    if (!changes.empty()) return;
    if (other_code) {
      changes.push_back({"code", sass[0].empty() ? "the code differs in its operands or their order"
                                                 : HowInstructionsDiffer(sass[0], sass[1])});
    }
    const Target& target = verdict.diff->after->kernel.target;
    bool reads_other_bank = false;
    std::map<uint32_t, Digest> old_banks = before->banks;
    for (const auto& [bank, digest] : after->banks) {
      const bool may_read =
          sass[1].empty() || after->calls_functions || MayReadBank(sass[1], target, bank);
      reads_other_bank = reads_other_bank || (may_read && digest != old_banks[bank]);
    }
    if (before->constants != after->constants) {
      changes.push_back({"constants", "its constants, or variables that it uses, differ"});
    } else if (reads_other_bank) {
      changes.push_back({"constants", "constants or variables that it may read differ"});
    }
  }

  std::array<OpenModule, 2> modules_;
};

std::vector<std::vector<const PartPair*>> GroupByModules(const Inventories& inventories,
                                                         const std::vector<PartPair>& pairs) {
  std::map<std::pair<const Module*, const Module*>, std::vector<const PartPair*>> by_modules;
  for (const PartPair& pair : pairs) {
    by_modules[{Judge::ModuleOf(inventories, pair, 0), Judge::ModuleOf(inventories, pair, 1)}]
        .push_back(&pair);
  }
  std::vector<std::vector<const PartPair*>> groups;
  groups.reserve(by_modules.size());
  for (auto& [modules, group] : by_modules) groups.push_back(std::move(group));
  return groups;
}

// In the order of `pairs`.
absl::StatusOr<std::vector<Verdict>> JudgeAll(const Inventories& inventories,
                                              const std::vector<PartPair>& pairs,
                                              const Thresholds& thresholds,
                                              Disassembler& disassembler) {
  const std::vector<std::vector<const PartPair*>> groups = GroupByModules(inventories, pairs);
  std::vector<Verdict> verdicts(pairs.size());
  const auto judge_group = [&](size_t index) -> absl::Status {
    Judge judge(inventories, *groups[index][0], disassembler);
    for (const PartPair* pair : groups[index]) {
      absl::StatusOr<Verdict> verdict = judge.VerdictOn(*pair, thresholds);
      if (!verdict.ok()) return WithContext(verdict.status(), pair->parts[1]->id);
      verdicts[pair - pairs.data()] = *std::move(verdict);
    }
    return absl::OkStatus();
  };
  absl::Status status;
  ProduceInOrder(groups.size(), BatchSettings().jobs, judge_group,
                 [&](size_t, const absl::Status& one) {
                   status.Update(one);
                   return status.ok();
                 });
  CUBINET_RETURN_IF_ERROR(status);
  return verdicts;
}

void AddWarnings(const Inventories& inventories, const std::vector<Verdict>& verdicts,
                 CodeDiff& result) {
  for (const Inventory* inventory : inventories) {
    for (const Module& module : inventory->modules) {
      if (module.damage.ok()) continue;
      result.report.warnings.push_back(
          absl::StrCat(inventory->name, ": ", module.member, module.member.empty() ? "" : ": ",
                       module.description, ": ", module.damage.message()));
    }
  }
  std::map<std::string, size_t> kernels_by_reason;
  for (const Verdict& verdict : verdicts) {
    if (verdict.no_sass.ok()) continue;
    ++kernels_by_reason[std::string(verdict.no_sass.message())];
    if (!Disassembler::IsBeyondNvdisasm(verdict.no_sass)) result.fault.Update(verdict.no_sass);
  }
  for (const auto& [reason, count] : kernels_by_reason) {
    result.report.warnings.push_back(absl::StrCat("only bytes and resources were compared for ",
                                                  count, " of the kernels: ", reason));
  }
}

}  // namespace

absl::StatusOr<CodeDiff> CompareCode(Session& session, const Inventory& before,
                                     const Inventory& after, const Thresholds& thresholds,
                                     size_t listings) {
  const Inventories inventories = {&before, &after};
  const std::vector<PartPair> pairs = PairParts(before, after);
  Disassembler disassembler(session);
  CUBINET_ASSIGN_OR_RETURN(std::vector<Verdict> verdicts,
                           JudgeAll(inventories, pairs, thresholds, disassembler));
  CodeDiff result{{before.name, after.name}};
  AddWarnings(inventories, verdicts, result);
  DiffReport& report = result.report;
  report.identical = std::erase_if(verdicts, [](const Verdict& verdict) {
    return !verdict.diff || verdict.diff->changes.empty();
  });
  std::ranges::stable_sort(verdicts, [](const Verdict& first, const Verdict& second) {
    return RanksBefore(*first.diff, *second.diff);
  });
  for (Verdict& verdict : verdicts) {
    report.diffs.push_back(*std::move(verdict.diff));
    if (report.listings.size() == listings) continue;
    Judge judge(inventories, *verdict.pair, disassembler);
    report.listings.push_back(judge.ListingsOf(*verdict.pair));
  }
  return result;
}

}  // namespace cubinet
