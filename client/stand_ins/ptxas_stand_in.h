#pragma once

#include <string>
#include <vector>

#include "client/call_log/call_log.h"
#include "client/session/session.h"

namespace cubinet {

// Does what ptxas would, as Launcher::Run() does for nvcc. It asks for the toolchain that the
// session names, or else for one that has the program `replaced`, if that is not empty.
absl::Status ServePtxas(Session& session, const std::string& replaced,
                        const std::vector<std::string>& words, LoggedCall& call);

}  // namespace cubinet
