#pragma once

#include <string>
#include <vector>

#include "client/launcher/launcher.h"

namespace cubinet {

// Adds a source's PTX to the session's record, as a kernel for each target. Warns of what a record
// cannot hold.
void RecordPtx(Session& session, const std::string& source,
               const std::vector<AssembledPtx>& assembled);

}  // namespace cubinet
