#pragma once

#include <optional>
#include <string>

#include "core/base/fields.h"

namespace cubinet {

// Asks an agent (client/agent/agent.h) that runs `program`. Threads that ask at once get one each,
// and a forked process starts its own. Nothing if none can be started, or if it dies.
std::optional<Fields> AskAgent(const std::string& program, const Fields& question);

}  // namespace cubinet
