#pragma once

#include <string>

#include "cubinet/runtime_c.h"

namespace cubinet::python {

// For one loader, which destroys it. It asks _fetching.py, and must be called without the GIL.
cubinet_fetcher CreateFetcher(const std::string& mirrors);

// Raises what this thread's last fetch has raised, such as a KeyboardInterrupt, which cannot pass
// through the runtime.
void RaiseErrorOfFetch();

}  // namespace cubinet::python
