#include "core/formats/ptx_body.h"

#include <map>
#include <span>
#include <vector>

namespace cubinet {
namespace {

using Statement = std::span<const absl::string_view>;

Statement WithoutLabelsAndGuard(Statement statement) {
  while (statement.size() > 2 && statement[1] == ":") statement = statement.subspan(2);
  if (statement.size() > 2 && statement[0] == "@") {
    statement = statement.subspan(statement[1] == "!" ? 3 : 2);
  }
  return statement;
}

// Its tokens lie side by side in the text: "ld", ".shared", ":", ":", "cluster", ".b32".
absl::string_view WholeOpcode(Statement statement) {
  const char* end = statement[0].end();
  for (size_t i = 1; i < statement.size() && statement[i].begin() == end; ++i) {
    if (statement[i][0] != '.' && statement[i] != ":" && statement[i - 1] != ":") break;
    end = statement[i].end();
  }
  return {statement[0].data(), static_cast<size_t>(end - statement[0].data())};
}

// Finds the parameters that are pointers by following each from its ld.param, through mov, add and
// cvta, to a use as an address. It reads the statements once, in the order of the text.
class BodyReader {
 public:
  void Read(Statement statement) {
    if (!statement.empty() && absl::ascii_isalpha(statement[0][0]))
      ++body.instructions[WholeOpcode(statement)];
    if (statement.size() < 2) return;
    const absl::string_view opcode = statement[0];
    if (opcode == "griddepcontrol" && statement[1] == ".wait") body.waits_for_predecessor = true;
    if (opcode == "call") body.callees.insert(statement.begin(), statement.end());

    const auto comma = std::ranges::find(statement, ",");
    const auto bracket = std::ranges::find(statement, "[");
    const bool has_address = statement.end() - bracket > 1;
    if (has_address && opcode == "ld" && statement[1] == ".param") {
      if (comma < bracket) origins_[comma[-1]] = bracket[1];
    } else if (has_address) {
      MarkAsAddress(bracket[1]);
    } else if (opcode == "cvta" || opcode == "mov" || opcode == "add") {
      if (comma == statement.end()) return;
      Derive(comma[-1], {comma, statement.end()});
      if (opcode == "cvta") MarkAsAddress(comma[-1]);
    }
  }

  PtxBody body;

 private:
  void MarkAsAddress(absl::string_view value) {
    const auto origin = origins_.find(value);
    if (origin != origins_.end()) body.address_parameters.insert(origin->second);
  }

  // Of two parameters that are added, one is a pointer, and only other uses can say which.
  void Derive(absl::string_view result, Statement operands) {
    std::set<absl::string_view> parameters;
    for (const absl::string_view operand : operands) {
      if (const auto it = origins_.find(operand); it != origins_.end())
        parameters.insert(it->second);
    }
    origins_.erase(result);
    if (parameters.size() == 1) origins_[result] = *parameters.begin();
  }

  // The parameter from which a register's value comes.
  std::map<absl::string_view, absl::string_view> origins_;
};

}  // namespace

PtxBody TakePtxBody(PtxTokens& tokens) {
  BodyReader reader;
  std::vector<absl::string_view> statement;
  for (size_t depth = 1; depth > 0 && !tokens.Peek().empty();) {
    const absl::string_view token = tokens.Take();
    if (token == "{") {
      ++depth;
    } else if (token == "}") {
      --depth;
    } else if (token == ".loc") {
      // The one directive in a body that has no semicolon.
      tokens.SkipLineOf(token);
    } else if (token == ";") {
      reader.Read(WithoutLabelsAndGuard(statement));
      statement.clear();
    } else {
      statement.push_back(token);
    }
  }
  return std::move(reader.body);
}

}  // namespace cubinet
