#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cubinet/target.h"

namespace cubinet {

// False only where this SASS surely does not read that constant bank. Bank 3 holds a cubin's
// __constant__ variables, and bank 4 the addresses of its other ones.
bool MayReadBank(const std::vector<std::string>& instructions, const Target& target, uint32_t bank);

}  // namespace cubinet
