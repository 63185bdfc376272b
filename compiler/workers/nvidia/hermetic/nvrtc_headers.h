#pragma once

// The headers that the worker carries inside itself.
//
// NVRTC has none of the host's headers, and kernel files include them all the same. Cubinet
// therefore has substitutes, which hold the part of each header that device code can use.

#include <map>
#include <optional>
#include <string>

namespace cubinet {

// The substitute for a header such as "cstdint" or "sys/types.h", or nothing if there is none.
std::optional<std::string> SubstituteHeader(const std::string& name);

// The substitutes that are written out in nvrtc_headers/, by path. The build defines this function.
std::map<std::string, std::string> WrittenNvrtcHeaders();

// Cubinet's own headers in own_headers/, which both front ends get, by path. The build defines this
// function too.
std::map<std::string, std::string> OwnHeaders();

}  // namespace cubinet
