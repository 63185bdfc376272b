#include "client/manifest/manifest_values.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

// The NAME of a "{NAME}" that starts `text`, or nothing.
absl::string_view PlaceholderAt(absl::string_view text) {
  if (text.size() < 3 || text[0] != '{' || absl::ascii_isdigit(text[1])) return "";
  const auto* end = std::find_if_not(text.begin() + 1, text.end(),
                                     [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  return end != text.end() && *end == '}' ? text.substr(1, end - text.begin() - 1) : "";
}

// With every digit that it needs, and as a floating-point literal of C++.
std::string FloatText(double value) {
  std::array<char, 32> digits{};
  const std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  return text + (text.find_first_of(".en") == std::string::npos ? ".0" : "");
}

}  // namespace

absl::StatusOr<toml::table> ManifestValues::Parse(const std::string& text) const {
  return ParseToml(text, path_ + ":");
}

absl::StatusOr<const toml::table*> ManifestValues::Table(
    const toml::node& node, absl::string_view what, const std::vector<std::string>& known) const {
  const toml::table* table = node.as_table();
  if (table == nullptr) return Error(node, what, " must be a table, such as { name = \"value\" }");
  for (const auto& [key, value] : *table) {
    const std::string name(key.str());
    if (known.empty() || std::ranges::count(known, name) != 0) continue;
    return Rejected(Place(key.source()), ": ", what, " has no key '", name, "'; the nearest is '",
                    NearestWord(name, known), "'. It takes ", absl::StrJoin(known, ", "));
  }
  return table;
}

absl::StatusOr<std::string> ManifestValues::Fill(const toml::node& node,
                                                 absl::string_view text) const {
  std::string filled;
  while (!text.empty()) {
    const std::string name(PlaceholderAt(text));
    const absl::string_view inner = text[0] == '{' ? PlaceholderAt(text.substr(1)) : "";
    size_t taken = 1;
    if (!inner.empty() && absl::StartsWith(text.substr(inner.size() + 3), "}") &&
        !variables_->contains(std::string(inner))) {
      absl::StrAppend(&filled, "{", inner, "}");
      taken = inner.size() + 4;
    } else if (name.empty()) {
      filled += text[0];
    } else if (variables_->contains(name)) {
      filled += variables_->at(name);
      taken = name.size() + 2;
    } else {
      return Error(node, "{", name,
                   "} is not in this kernel's matrix; for braces as they are, write {{", name,
                   "}}");
    }
    text.remove_prefix(taken);
  }
  return filled;
}

absl::StatusOr<std::string> ManifestValues::Text(const toml::node& node,
                                                 absl::string_view what) const {
  if (const auto* number = node.as_integer()) return absl::StrCat(number->get());
  if (const auto* number = node.as_floating_point()) return FloatText(number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  const auto* text = node.as_string();
  if (text == nullptr) return Error(node, what, " must be a string, a number, true or false");
  if (std::ranges::any_of(text->get(),
                          [](char c) { return c != '\t' && absl::ascii_iscntrl(c); })) {
    return Error(node, what, " holds a line break or another control character");
  }
  return variables_ == nullptr ? text->get() : Fill(node, text->get());
}

absl::StatusOr<std::vector<std::string>> ManifestValues::Texts(const toml::node& node,
                                                               absl::string_view what) const {
  std::vector<std::string> texts;
  if (!node.is_array()) {
    CUBINET_ASSIGN_OR_RETURN(texts.emplace_back(), Text(node, what));
    return texts;
  }
  for (const toml::node& item : *node.as_array()) {
    CUBINET_ASSIGN_OR_RETURN(texts.emplace_back(), Text(item, absl::StrCat("each of ", what)));
  }
  return texts;
}

absl::StatusOr<ManifestValues::Variables> ManifestValues::TextTable(const toml::node& node,
                                                                    absl::string_view what) const {
  CUBINET_ASSIGN_OR_RETURN(const toml::table* table, Table(node, what));
  Variables texts;
  for (const auto& [key, value] : *table) {
    const std::string name(key.str());
    if (name.empty() || absl::StrContains(name, '=') ||
        std::ranges::any_of(name, absl::ascii_iscntrl)) {
      return Error(value, "a name in ", what, " is empty, or holds '=' or a control character");
    }
    CUBINET_ASSIGN_OR_RETURN(texts[name], Text(value, name));
  }
  return texts;
}

}  // namespace cubinet
