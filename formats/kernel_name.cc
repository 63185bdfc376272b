#include "formats/kernel_name.h"

#include <algorithm>
#include <csetjmp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

// libiberty's header clashes with glibc's declaration of basename().
extern "C" int cplus_demangle_v3_callback(  // NOLINT(readability-identifier-naming)
    const char* mangled, int options, void (*append)(const char*, size_t, void*), void* context);

namespace cubinet {
namespace {

constexpr int kWithParameters = 1;
constexpr size_t kMaxNameBytes = size_t{64} << 10;

struct Output {
  std::string text;
  std::jmp_buf give_up;
};

// A short symbol can stand for a name of exponential length, and abi::__cxa_demangle cannot be
// stopped. This demangler uses only its stack, so it is safe to jump out of.
bool DemangleInto(const char* symbol, int options, Output& output) {
  if (setjmp(output.give_up) != 0) return false;  // NOLINT(modernize-avoid-setjmp-longjmp)
  const auto append = [](const char* piece, size_t size, void* context) {
    auto& out = *static_cast<Output*>(context);
    out.text.append(piece, size);
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
    if (out.text.size() > kMaxNameBytes) std::longjmp(out.give_up, 1);
  };
  return cplus_demangle_v3_callback(symbol, options, append, &output) != 0;
}

std::string DemangleWith(absl::string_view symbol, int options) {
  std::string mangled(symbol);
  Output output{};
  if (!absl::StartsWith(symbol, "_Z") || !DemangleInto(mangled.c_str(), options, output)) {
    return mangled;
  }
  return std::move(output.text);
}

// The types in the last parentheses of a demangled function.
std::vector<absl::string_view> ParameterTypes(absl::string_view function) {
  std::vector<absl::string_view> types;
  if (!absl::ConsumeSuffix(&function, ")")) return types;
  int depth = 0;
  for (size_t at = function.size(); at-- > 0;) {
    const char c = function[at];
    if (depth == 0 && (c == ',' || c == '(')) {
      types.push_back(absl::StripAsciiWhitespace(function.substr(at + 1)));
      function = function.substr(0, at);
      if (c == '(') break;
    }
    depth += c == ')' || c == '>' ? 1 : 0;
    depth -= c == '(' || c == '<' ? 1 : 0;
  }
  std::ranges::reverse(types);
  return types;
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

std::string KernelNameOf(absl::string_view symbol) { return DemangleWith(symbol, 0); }

std::string Demangle(absl::string_view symbol) { return DemangleWith(symbol, kWithParameters); }

std::vector<std::string> ParameterTypesOf(absl::string_view symbol) {
  const std::string function = Demangle(symbol);
  const std::vector<absl::string_view> types = ParameterTypes(function);
  return {types.begin(), types.end()};
}

void TakeKindsFromSymbol(KernelInfo& kernel) {
  const std::vector<std::string> types = ParameterTypesOf(kernel.symbol);
  if (types.size() != kernel.params.size()) return;
  for (size_t i = 0; i < types.size(); ++i) {
    kernel.params[i].kind = KindOfType(types[i]).value_or(kernel.params[i].kind);
  }
}

}  // namespace cubinet
