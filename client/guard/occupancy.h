#pragma once

#include <cstdint>

#include "cubinet/artifact.h"

namespace cubinet {

// The share of an SM's warps that an assembled kernel's registers and shared memory allow, in
// percent. Its block is the one that it requires, or else its launch bound, or else 128 threads.
uint32_t OccupancyPercent(const KernelInfo& kernel);

}  // namespace cubinet
