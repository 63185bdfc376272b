#include "core/toolchain/lock_values.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "core/base/status.h"

namespace cubinet {

absl::Status CheckKeys(const toml::table& table, std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : table) {
    if (std::ranges::count(known, key.str()) == 0) {
      return Rejected("line ", key.source().begin.line, ": unknown key '", std::string(key.str()),
                      "'");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> WordAt(const toml::table& table, const char* key) {
  std::string word = table[key].value_or("");
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  if (!word.empty() && absl::ascii_isalnum(word[0]) && std::ranges::all_of(word, plain))
    return word;
  return Rejected("line ", (table[key] ? table[key].node()->source() : table.source()).begin.line,
                  ": '", key, "' must be a string of letters, digits, '.', '-' and '_'");
}

absl::StatusOr<Digest> DigestAt(const toml::table& table, const char* key) {
  CUBINET_ASSIGN_OR_RETURN(const std::string hex, WordAt(table, key));
  return Digest::FromHex(hex);
}

absl::StatusOr<std::vector<const toml::table*>> TablesAt(const toml::table& table,
                                                         const char* key) {
  const toml::array* entries = table[key].as_array();
  if (entries == nullptr || !entries->is_array_of_tables())
    return Rejected("it lists no [[", key, "]]");
  std::vector<const toml::table*> tables;
  for (const toml::node& node : *entries) tables.push_back(node.as_table());
  return tables;
}

}  // namespace cubinet
