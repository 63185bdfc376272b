#include "compiler/cuda/bit_builtins.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace cubinet {
namespace {

// An instruction cannot stand in a constant expression, so each count is also written as a
// recursion. "@" stands for the execution spaces.
constexpr const char* kCounts = R"(
@ inline int __cubinet_popc(unsigned long long x) {
  int n; asm("popc.b64 %0, %1;" : "=r"(n) : "l"(x)); return n; }
@ inline int __cubinet_clz(unsigned long long x) {
  int n; asm("clz.b64 %0, %1;" : "=r"(n) : "l"(x)); return n; }
@ constexpr int __cubinet_ones(unsigned long long x) {
  return !__builtin_is_constant_evaluated() ? __cubinet_popc(x)
         : x == 0 ? 0 : 1 + __cubinet_ones(x & (x - 1)); }
@ constexpr int __cubinet_length(unsigned long long x) {
  return !__builtin_is_constant_evaluated() ? 64 - __cubinet_clz(x)
         : x == 0 ? 0 : 1 + __cubinet_length(x >> 1); }
)";

struct Builtin {
  const char* name;
  const char* value;
};

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"__builtin_clz", "8 * int(sizeof x) - __cubinet_length(x)"},
    {"__builtin_ctz", "__cubinet_length(x & (~x + 1)) - 1"},
    {"__builtin_ffs", "__cubinet_length(x & (~x + 1))"},
    {"__builtin_popcount", "__cubinet_ones(x)"},
});

struct Width {
  const char* suffix;
  const char* type;
};

constexpr auto kWidths = std::to_array<Width>({{"", "int"}, {"l", "long"}, {"ll", "long long"}});

}  // namespace

bool IsBitBuiltin(absl::string_view name) {
  for (const Builtin& builtin : kBuiltins) {
    if (!absl::StartsWith(name, builtin.name)) continue;
    for (const Width& width : kWidths) {
      if (name == absl::StrCat(builtin.name, width.suffix)) return true;
    }
  }
  return false;
}

std::string BitBuiltinDefinitions() {
  std::string text = kCounts;
  for (const Builtin& builtin : kBuiltins) {
    for (const Width& width : kWidths) {
      absl::StrAppend(&text, "@ constexpr int ", kBitBuiltinPrefix, builtin.name, width.suffix,
                      "(unsigned ", width.type, " x) { return ", builtin.value, "; } ");
    }
  }
  return absl::StrReplaceAll(text,
                             {{"@", "__attribute__((host)) __attribute__((device))"}, {"\n", " "}});
}

}  // namespace cubinet
