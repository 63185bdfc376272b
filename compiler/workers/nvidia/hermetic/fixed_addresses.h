#pragma once

// The part of the address space in which NVIDIA's tools get their memory. It is the second quarter,
// far from where the kernel puts programs, libraries and stacks. Arm's kernels have addresses of 39
// to 52 bits, so the width is read and not assumed.
//
// All of this may be called from within malloc, before any constructor has run.

#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

namespace cubinet {

// Of both the part's start and its size.
inline int FixedAddressBits() {
  constexpr int kWidest = 47;
  static std::atomic<int> known_bits;
  int bits = known_bits.load(std::memory_order_relaxed);
  if (bits != 0) return bits;
  // This points into the first stack, which is at the top of the address space.
  const uintptr_t top = getauxval(AT_RANDOM);
  bits = std::min(static_cast<int>(std::bit_width(top)), kWidest) - 2;
  known_bits.store(bits, std::memory_order_relaxed);
  return bits;
}

inline uintptr_t FirstFixedAddress() { return uintptr_t{1} << FixedAddressBits(); }

}  // namespace cubinet
