#pragma once

// Tells whether a kernel is the same in two modules, though its neighbours, its place in the file
// and the ids in private names differ.

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "cubinet/digest.h"
#include "cubinet/format.h"

namespace cubinet {

struct Fingerprint {
  // Of its code, and that of all it may call. In PTX, the names of registers and labels do not
  // count, nor a type of which only the width matters.
  Digest instructions;
  // Of the constants, and the initial values of the variables, to which that code refers by name.
  Digest constants;
  // The same for each constant bank that all kernels of a linked cubin share, by its number. Only
  // the instructions say which of those a kernel reads.
  std::map<uint32_t, Digest> banks;
  bool calls_functions = false;

  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;
};

// By symbol.
struct Fingerprints {
  std::map<std::string, Fingerprint> kernels;
  // The functions and variables that none of these kernels uses, and that other code may.
  std::map<std::string, Fingerprint> others;
};

// Of a cubin or PTX. Takes any bytes; InvalidArgument if a cubin is damaged.
absl::StatusOr<Fingerprints> FingerprintsOf(Format format, absl::string_view code);

}  // namespace cubinet
