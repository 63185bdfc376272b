#include "client/inventory/pairing.h"

#include <deque>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/base/paths.h"

namespace cubinet {
namespace {

using Parts = std::vector<const Part*>;
using Sides = std::array<Parts, 2>;

enum Trait : uint8_t {
  kSymbol = 1,
  kFile = 2,
  // Its name less its folder, version and tags: "_C" for "pkg/_C.cpython-312-x86_64-linux-gnu.so".
  kFileStem = 4,
  kRelocatable = 8,
  kCode = 16,
  kSource = 32,
  kNeighbours = 64,
};

// What two parts must share to be paired, round by round. The strictest rounds come first, so that
// a looser one sees only the parts that have no better counterpart.
constexpr auto kRounds = std::to_array<int>({
    kSymbol | kFile | kRelocatable | kSource | kNeighbours | kCode,
    kSymbol | kFile | kRelocatable | kSource | kCode,
    kSymbol | kFile | kRelocatable | kSource | kNeighbours,
    kSymbol | kFile | kRelocatable | kSource,
    kSymbol | kFile | kRelocatable | kCode,
    kSymbol | kFile | kRelocatable,
    kSymbol | kFileStem | kRelocatable | kSource | kCode,
    kSymbol | kFileStem | kRelocatable | kSource | kNeighbours,
    kSymbol | kFileStem | kRelocatable,
    kSymbol | kRelocatable | kCode,
    kSymbol | kRelocatable,
    kSymbol,
    kFile | kRelocatable,
    0,
});

class Pairer {
 public:
  Pairer(const Inventory& before, const Inventory& after) : inventories_{&before, &after} {}

  std::vector<PartPair> Run() && {
    // Only a bundle has a manifest's ids, so it is compared with a plain file by its kernels'
    // names.
    const bool by_given_id =
        (inventories_[0]->format == "bundle") == (inventories_[1]->format == "bundle");
    std::map<std::pair<absl::string_view, Part::Kind>, Sides> by_name;
    for (size_t side = 0; side < 2; ++side) {
      for (const Part& part : inventories_[side]->parts) {
        const bool given = by_given_id && !part.given_id.empty();
        by_name[{given ? part.given_id : part.stable_name, part.kind}][side].push_back(&part);
      }
    }
    for (const auto& [name, sides] : by_name) PairNamesakes(sides);
    return std::move(pairs_);
  }

 private:
  const Module& ModuleOf(size_t side, const Part& part) const {
    return inventories_[side]->modules[part.module];
  }

  // Whether each side has the kernel once, for one target. PTX can then be compared with a cubin.
  bool IsAlone(const Sides& sides) const {
    for (size_t side = 0; side < 2; ++side) {
      const std::string& format = inventories_[side]->format;
      if (format == "archive" || format == "host file") return false;
      if (sides[side].size() != 1 || sides[side][0]->kind != Part::Kind::kKernel) return false;
    }
    return sides[0][0]->kernel.target == sides[1][0]->kernel.target;
  }

  void PairNamesakes(const Sides& sides) {
    if (IsAlone(sides)) {
      pairs_.push_back({{sides[0][0], sides[1][0]}, sides[0][0]->kernel.target.Name()});
      return;
    }
    std::map<std::string, Sides> by_target;
    for (size_t side = 0; side < 2; ++side) {
      for (const Part* part : sides[side]) {
        by_target[ModuleOf(side, *part).TargetName()][side].push_back(part);
      }
    }
    for (const auto& [target, copies] : by_target) PairCopies(target, copies);
  }

  void PairCopies(const std::string& target, const Sides& copies) {
    Sides unpaired = copies;
    for (const int traits : kRounds) {
      if (unpaired[0].empty() || unpaired[1].empty()) break;
      PairThoseThatShare(traits, target, unpaired);
    }
    for (const Part* part : unpaired[1]) pairs_.push_back({{nullptr, part}, target});
    if (unpaired[0].empty()) return;
    // A template is in each module that uses it, and relocatable code stays beside what was linked
    // from it. To lose one such copy is not to lose the kernel.
    std::set<std::string> remaining;
    for (const Part* part : copies[1]) {
      remaining.insert(KeyOf(1, *part, kSymbol | kFile));
      remaining.insert(KeyOf(1, *part, kSymbol | kFile | kSource | kCode));
    }
    for (const Part* part : unpaired[0]) {
      int traits = kSymbol | kFile;
      if (!ModuleOf(0, *part).relocatable) traits |= kSource | kCode;
      pairs_.push_back({{part, nullptr}, target, remaining.contains(KeyOf(0, *part, traits))});
    }
  }

  // Takes what it pairs out of `unpaired`. Equals are paired in their order.
  void PairThoseThatShare(int traits, const std::string& target, Sides& unpaired) {
    std::map<std::string, std::deque<const Part**>> waiting;
    for (const Part*& part : unpaired[1]) waiting[KeyOf(1, *part, traits)].push_back(&part);
    for (const Part*& part : unpaired[0]) {
      const auto equals = waiting.find(KeyOf(0, *part, traits));
      if (equals == waiting.end() || equals->second.empty()) continue;
      const Part*& counterpart = *equals->second.front();
      equals->second.pop_front();
      pairs_.push_back({{part, counterpart}, target});
      part = nullptr;
      counterpart = nullptr;
    }
    for (Parts& parts : unpaired) std::erase(parts, nullptr);
  }

  std::string KeyOf(size_t side, const Part& part, int traits) const {
    const Module& module = ModuleOf(side, part);
    std::string key;
    const auto add = [&](Trait trait, absl::string_view value) {
      if ((traits & trait) != 0) absl::StrAppend(&key, value.size(), ":", value);
    };
    const std::string file = BaseName(module.member);
    add(kSymbol, part.stable_symbol);
    add(kFile, module.member);
    add(kFileStem, file.substr(0, file.find_first_of(".-")));
    add(kRelocatable, module.relocatable ? "relocatable" : "");
    add(kSource, part.source);
    add(kNeighbours, module.outline.bytes());
    add(kCode, part.fingerprint ? part.fingerprint->instructions.bytes() : module.digest.bytes());
    if (part.fingerprint) add(kCode, part.fingerprint->constants.bytes());
    return key;
  }

  const std::array<const Inventory*, 2> inventories_;
  std::vector<PartPair> pairs_;
};

}  // namespace

std::vector<PartPair> PairParts(const Inventory& before, const Inventory& after) {
  return Pairer(before, after).Run();
}

}  // namespace cubinet
