#include "core/formats/parameter_types.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/formats/kernel_name.h"

namespace cubinet {
namespace {

// In relocatable code, nvcc writes "__nv_static_", a length, '_', that many characters and '_' in
// front of the symbol of a private kernel.
absl::string_view WithoutFilePrefix(absl::string_view symbol) {
  absl::string_view rest = symbol;
  if (!absl::ConsumePrefix(&rest, "__nv_static_")) return symbol;
  const absl::string_view digits = rest.substr(0, rest.find('_'));
  uint32_t length = 0;
  if (!absl::SimpleAtoi(digits, &length)) return symbol;
  return absl::ClippedSubstr(rest, digits.size() + length + 2);
}

// What stands in the last parentheses of a demangled function.
absl::string_view ParameterList(absl::string_view function) {
  if (!absl::ConsumeSuffix(&function, ")")) return "";
  int depth = 1;
  for (size_t end = function.size(); end > 0; --end) {
    const size_t at = end - 1;
    if (function[at] == ')') ++depth;
    if (function[at] == '(') --depth;
    if (depth == 0) return function.substr(at + 1);
  }
  return "";
}

// Whether the '<' or '>' at `at` belongs to an operator, as in "conditional<(3)<=(2), int, long>".
// The demangler puts operands into parentheses.
bool IsOperator(absl::string_view text, size_t at) {
  const absl::string_view before = text.substr(0, at);
  const absl::string_view after = text.substr(at + 1);
  const bool follows_operand =
      absl::EndsWith(before, ")") || absl::EndsWith(before, ")<") || absl::EndsWith(before, ")>");
  const bool precedes_operand = absl::StartsWith(after, "(") || absl::StartsWith(after, "=(") ||
                                absl::StartsWith(after, "<(") || absl::StartsWith(after, ">(");
  return follows_operand && precedes_operand;
}

// Splits at the commas that stand in no brackets of any kind.
std::vector<absl::string_view> SplitTypes(absl::string_view list) {
  std::vector<absl::string_view> types;
  int brackets = 0;
  int angles = 0;
  size_t start = 0;
  for (size_t at = 0; at <= list.size(); ++at) {
    const char c = at < list.size() ? list[at] : ',';
    if (c == '(' || c == '{' || c == '[') ++brackets;
    if (c == ')' || c == '}' || c == ']') --brackets;
    if (brackets != 0) continue;
    if (c == '<' && !IsOperator(list, at)) ++angles;
    if (c == '>' && !IsOperator(list, at)) --angles;
    if (c != ',' || angles != 0) continue;
    const absl::string_view type = absl::StripAsciiWhitespace(list.substr(start, at - start));
    // An empty parameter pack leaves its comma behind.
    if (!type.empty()) types.push_back(type);
    start = at + 1;
  }
  return types;
}

// A template argument such as `float* __restrict__` keeps the qualifiers that a parameter drops.
absl::string_view WithoutQualifiers(absl::string_view type) {
  while (absl::ConsumeSuffix(&type, " const") || absl::ConsumeSuffix(&type, " volatile") ||
         absl::ConsumeSuffix(&type, " restrict")) {
  }
  return type;
}

std::optional<Parameter::Kind> KindOfType(absl::string_view type) {
  type = absl::StripPrefix(absl::StripPrefix(type, "unsigned "), "signed ");
  if (absl::EndsWith(type, "*") || absl::EndsWith(type, "&")) return Parameter::Kind::kPointer;
  if (type == "float" || type == "double") return Parameter::Kind::kFloat;
  for (const char* integer : {"bool", "char", "short", "int", "long", "long long"}) {
    if (type == integer) return Parameter::Kind::kInteger;
  }
  return std::nullopt;
}

}  // namespace

void AddParameterTypes(absl::string_view mangled_function, KernelInfo& kernel) {
  const absl::string_view mangled = WithoutFilePrefix(mangled_function);
  const std::string function = Demangle(mangled);
  if (function == mangled) return;
  const std::vector<absl::string_view> types = SplitTypes(ParameterList(function));
  if (types.size() != kernel.params.size()) return;
  for (size_t i = 0; i < types.size(); ++i) {
    Parameter& parameter = kernel.params[i];
    parameter.type = std::string(WithoutQualifiers(types[i]));
    parameter.kind = KindOfType(parameter.type).value_or(parameter.kind);
  }
}

}  // namespace cubinet
