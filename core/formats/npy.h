#pragma once

// NumPy's .npy files.

#include <string>
#include <vector>

#include "core/formats/number_type.h"

namespace cubinet {

// In C order.
struct Array {
  // Fails past 64 GiB.
  static absl::StatusOr<Array> Zeros(NumberType type, std::vector<uint64_t> shape);

  NumberType type;
  std::vector<uint64_t> shape;
  std::string bytes;
};

// Takes either byte order, and Fortran order too.
absl::StatusOr<Array> ReadNpy(absl::string_view file);
std::string WriteNpy(const Array& array);

}  // namespace cubinet
