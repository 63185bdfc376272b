#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "core/formats/ptx_tokens.h"

namespace cubinet {

// What a function's instructions show. The names point into the text.
struct PtxBody {
  bool waits_for_predecessor = false;
  // By opcode, with its modifiers.
  std::map<absl::string_view, uint64_t> instructions;
  // Every word of its call instructions.
  std::set<absl::string_view> callees;
  // The parameters that it uses as addresses. PTX declares most pointers as plain integers.
  std::set<absl::string_view> address_parameters;
};

// Takes the tokens after a function's opening brace, through the closing one.
PtxBody TakePtxBody(PtxTokens& tokens);

}  // namespace cubinet
