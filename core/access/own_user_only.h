#pragma once

namespace cubinet {

// What another user hears from a server that has no access file.
inline constexpr const char* kOwnUserOnly =
    "a server serves only its own user and root. To let others in, run `cubinet token NAME --role "
    "compile --access access.toml`, and start it with that --access";

}  // namespace cubinet
