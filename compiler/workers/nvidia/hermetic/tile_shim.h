#pragma once

#include <string_view>

namespace cubinet {

// These tell tile_shim.cc the paths of libNVVM, of ptxas, and of the job's output.
inline constexpr const char* kTileNvvmVariable = "CUBINET_TILE_NVVM";
inline constexpr const char* kTilePtxasVariable = "CUBINET_TILE_PTXAS";
inline constexpr const char* kTileOutputVariable = "CUBINET_TILE_OUTPUT";

// The shared library that is built from that file.
std::string_view TileShimLibrary();

}  // namespace cubinet
