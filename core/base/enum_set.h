#pragma once

#include <cstdint>
#include <initializer_list>

namespace cubinet {

// A set of the values of a small enum, which can stand in a constant table.
template <typename Enum>
class EnumSet {
 public:
  constexpr EnumSet() = default;
  constexpr EnumSet(std::initializer_list<Enum> values) {
    for (const Enum value : values) Add(value);
  }

  constexpr void Add(Enum value) { bits_ |= BitOf(value); }
  constexpr bool Has(Enum value) const { return (bits_ & BitOf(value)) != 0; }
  constexpr bool HasAnyOf(EnumSet other) const { return (bits_ & other.bits_) != 0; }
  constexpr bool empty() const { return bits_ == 0; }

 private:
  static constexpr uint64_t BitOf(Enum value) { return uint64_t{1} << static_cast<int>(value); }

  uint64_t bits_ = 0;
};

}  // namespace cubinet
