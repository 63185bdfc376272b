#pragma once

#include <cstddef>

namespace cubinet {

// How far past FirstFixedAddress() the program's mappings reach. There are holes between them.
size_t FixedMappingsSize();

}  // namespace cubinet
