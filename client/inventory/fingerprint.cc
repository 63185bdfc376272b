#include "client/inventory/fingerprint.h"

#include <optional>
#include <unordered_map>

#include "client/inventory/private_names.h"
#include "client/inventory/symbol_graph.h"
#include "core/base/status.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

using Node = SymbolGraph::Node;

// Each kernel has a walk of its own. Real modules take a few steps for each of their bytes at most.
constexpr uint64_t kStepsPerByte = 4;

bool IsCode(const Node& node) {
  return node.kind == Node::Kind::kFunction || node.kind == Node::Kind::kKernel;
}

// A function is what its code says. A variable's name counts, since the host finds it by that;
// unless the compiler made it up, and numbered it among those of the whole module.
Digest IdentityOf(const Node& node) {
  const bool made_up = node.symbol.starts_with('$') || node.symbol.starts_with("__unnamed_");
  if (IsCode(node) || made_up || node.symbol.empty()) return node.content;
  return Digest::Of(absl::StrCat(node.content.bytes(), WithoutBuildIds(node.symbol).symbol));
}

class Walker {
 public:
  Walker(const SymbolGraph& graph, absl::string_view code)
      : graph_(graph),
        code_(code),
        steps_left_(kStepsPerByte * code.size()),
        reached_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) identities_.push_back(IdentityOf(node));
  }

  // Nodes are numbered in the order in which they are met, which no other kernel can disturb.
  Fingerprint From(size_t root) {
    KeyBuilder instructions("instructions");
    KeyBuilder constants("constants");
    bool calls_functions = false;
    std::vector<size_t> order = {root};
    std::unordered_map<size_t, size_t> numbers = {{root, 0}};
    for (size_t i = 0; i < order.size(); ++i) {
      const Node& node = graph_.nodes[order[i]];
      if (node.uses.size() >= steps_left_) return WholeModule(root);
      steps_left_ -= node.uses.size() + 1;
      reached_[order[i]] = true;
      calls_functions = calls_functions || (i > 0 && IsCode(node));
      KeyBuilder& key = node.kind == Node::Kind::kData ? constants : instructions;
      key.Add("node", identities_[order[i]]);
      for (const size_t used : node.uses) {
        const auto [number, is_new] = numbers.emplace(used, order.size());
        if (is_new) order.push_back(used);
        key.Add("uses", number->second);
      }
    }
    return {instructions.Finish(), constants.Finish(), {}, calls_functions};
  }

  const std::vector<bool>& reached() const { return reached_; }

 private:
  // Takes any change of the module for one of `root`.
  Fingerprint WholeModule(size_t root) {
    if (!module_digest_) module_digest_ = Digest::Of(code_);
    return {KeyBuilder("module").Add("code", *module_digest_).Add("root", root).Finish()};
  }

  const SymbolGraph& graph_;
  const absl::string_view code_;
  uint64_t steps_left_;
  std::optional<Digest> module_digest_;
  std::vector<Digest> identities_;
  std::vector<bool> reached_;
};

}  // namespace

absl::StatusOr<Fingerprints> FingerprintsOf(Format format, absl::string_view code) {
  CUBINET_ASSIGN_OR_RETURN(const SymbolGraph graph,
                           format == Format::kCubin ? GraphOfCubin(code) : GraphOfPtx(code));
  Walker walker(graph, code);
  Fingerprints fingerprints;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.kind == Node::Kind::kKernel) fingerprints.kernels[node.symbol] = walker.From(i);
  }
  const std::vector<bool> used_by_kernels = walker.reached();
  for (const auto& [number, node] : graph.banks) {
    const Fingerprint bank = walker.From(node);
    const Digest both = Digest::Of(absl::StrCat(bank.instructions.bytes(), bank.constants.bytes()));
    for (auto& [symbol, kernel] : fingerprints.kernels) kernel.banks[number] = both;
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.offered && !used_by_kernels[i]) fingerprints.others[node.symbol] = walker.From(i);
  }
  return fingerprints;
}

}  // namespace cubinet
