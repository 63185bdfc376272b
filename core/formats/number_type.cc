#include "core/formats/number_type.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr auto kTypes = std::to_array<NumberType>({
    {'f', 2},
    {'V', 2},
    {'f', 4},
    {'f', 8},
    {'i', 1},
    {'i', 2},
    {'i', 4},
    {'i', 8},
    {'u', 1},
    {'u', 2},
    {'u', 4},
    {'u', 8},
    {'b', 1},
});

// Converts a float of 16 bits, for which C++20 has no type: bfloat16 for the kind 'V', and
// otherwise IEEE's half.
class NarrowFloat {
 public:
  explicit NarrowFloat(char kind)
      : fraction_bits_(kind == 'V' ? 7 : 10), bias_(kind == 'V' ? 127 : 15) {}

  double Decode(uint64_t bits) const {
    const uint64_t magnitude = bits & (kSign - 1);
    const int exponent = std::max(static_cast<int>(magnitude >> fraction_bits_), 1);
    const auto steps = static_cast<double>(magnitude - ((exponent - 1) << fraction_bits_));
    double value = std::ldexp(steps, exponent - bias_ - fraction_bits_);
    if (magnitude >= Infinity()) value = magnitude == Infinity() ? INFINITY : NAN;
    return (bits & kSign) != 0 ? -value : value;
  }

  // Rounds to the nearest, and to even on a tie.
  uint64_t Encode(double value) const {
    const uint64_t sign = std::signbit(value) ? kSign : 0;
    if (!std::isfinite(value)) return sign | (std::isnan(value) ? kSign - 1 : Infinity());
    const int exponent = std::max(std::ilogb(value), 1 - bias_);
    const auto steps = std::llrint(std::ldexp(std::abs(value), fraction_bits_ - exponent));
    return sign |
           std::min<uint64_t>(((exponent + bias_ - 1) << fraction_bits_) + steps, Infinity());
  }

 private:
  static constexpr uint64_t kSign = 0x8000;
  uint64_t Infinity() const { return (2 * bias_ + 1) << fraction_bits_; }

  int fraction_bits_;
  int bias_;
};

double FloatOf(const NumberType& type, uint64_t bits) {
  if (type.size == 2) return NarrowFloat(type.kind).Decode(bits);
  return type.size == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                        : std::bit_cast<double>(bits);
}

std::optional<uint64_t> FloatBits(const NumberType& type, absl::string_view text) {
  double value = 0;
  if (!absl::SimpleAtod(text, &value)) return std::nullopt;
  auto bits = std::bit_cast<uint64_t>(value);
  if (type.size == 4) bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  if (type.size == 2) bits = NarrowFloat(type.kind).Encode(value);
  const bool overflows =
      std::isinf(FloatOf(type, bits)) && !absl::StrContains(absl::AsciiStrToLower(text), "inf");
  return overflows ? std::nullopt : std::optional(bits);
}

std::optional<uint64_t> IntegerBits(const NumberType& type, absl::string_view text) {
  if (text == "true" || text == "false") return text == "true" ? 1 : 0;
  const bool negative = absl::ConsumePrefix(&text, "-");
  const int base = absl::ConsumePrefix(&text, "0x") ? 16 : 10;
  uint64_t magnitude = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), magnitude, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  uint64_t most = type.kind == 'b' ? 1 : ~uint64_t{0} >> (64 - 8 * type.size);
  if (type.kind == 'i') most = most / 2 + (negative ? 1 : 0);
  if (magnitude > most || (negative && type.kind != 'i')) return std::nullopt;
  return negative ? -magnitude : magnitude;
}

template <typename T>
std::string Shortest(T value) {
  std::array<char, 32> text{};
  return {text.begin(), std::to_chars(text.begin(), text.end(), value).ptr};
}

}  // namespace

absl::StatusOr<NumberType> NumberType::Parse(absl::string_view name) {
  const std::string brief = absl::StrReplaceAll(absl::AsciiStrToLower(name),
                                                {{"float", "f"}, {"uint", "u"}, {"int", "i"}});
  std::string all;
  for (const NumberType& type : kTypes) {
    if (type.Name() == brief) return type;
    absl::StrAppend(&all, all.empty() ? "" : ", ", type.Name());
  }
  return Rejected("'", name, "' is none of the types ", all);
}

std::string NumberType::Name() const {
  if (kind == 'b') return "bool";
  return absl::StrCat(kind == 'V' ? "bf" : std::string(1, kind), 8 * size);
}

absl::StatusOr<std::string> NumberType::Encode(absl::string_view text) const {
  const std::optional<uint64_t> bits =
      kind == 'f' || kind == 'V' ? FloatBits(*this, text) : IntegerBits(*this, text);
  if (!bits) return Rejected("'", text, "' is no number that ", Name(), " can hold");
  return std::string(reinterpret_cast<const char*>(&*bits), size);
}

std::string NumberType::Decode(absl::string_view bytes) const {
  uint64_t bits = 0;
  bytes.copy(reinterpret_cast<char*>(&bits), size);
  if (kind == 'u' || kind == 'b') return absl::StrCat(bits);
  const uint32_t unused = 64 - 8 * size;
  if (kind == 'i') return absl::StrCat(static_cast<int64_t>(bits << unused) >> unused);
  const double value = FloatOf(*this, bits);
  return size == 8 ? Shortest(value) : Shortest(static_cast<float>(value));
}

}  // namespace cubinet
