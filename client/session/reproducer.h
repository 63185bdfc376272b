#pragma once

#include <string>

#include "client/session/session.h"

namespace cubinet {

// If a compiler crashed or passed a limit, saves the request with all its inputs at `path`, and
// adds to the result's error how to run it again. An empty path saves nothing.
void SaveReproducerOfFault(Session& session, const Request& request, const std::string& path,
                           Result& result);

}  // namespace cubinet
