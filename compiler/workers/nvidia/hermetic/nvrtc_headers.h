#pragma once

#include <map>
#include <optional>
#include <string>

namespace cubinet {

// NVRTC has none of the host's headers, and kernel files include them all the same. This gives
// the device-side part of such a header, or nothing if there is no stand-in for it.
std::optional<std::string> HostHeader(const std::string& name);

// The text of host_headers/, by path.
std::map<std::string, std::string> WrittenNvrtcHeaders();

// The text of own_headers/, by path.
std::map<std::string, std::string> OwnHeaders();

}  // namespace cubinet
