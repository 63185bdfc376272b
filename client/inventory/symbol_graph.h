#pragma once

// A module's functions and data, and which of them uses which.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/ptx_declarations.h"
#include "cubinet/digest.h"

namespace cubinet {

struct SymbolGraph {
  struct Node {
    // A cubin has the same kinds. kExternal is declared here, and defined elsewhere.
    using Kind = PtxDeclaration::Kind;

    Kind kind = Kind::kData;
    // Empty for what has none.
    std::string symbol;
    // Whether code in other modules may use it.
    bool offered = false;
    // Without the names or places of what it uses.
    Digest content;
    // Indexes of nodes, in the order in which the content refers to them.
    std::vector<size_t> uses;
  };

  std::vector<Node> nodes;
  // The node of each shared constant bank.
  std::map<uint32_t, size_t> banks;
};

absl::StatusOr<SymbolGraph> GraphOfCubin(absl::string_view bytes);
SymbolGraph GraphOfPtx(absl::string_view text);

}  // namespace cubinet
