#pragma once

#include "absl/strings/string_view.h"
#include "client/launcher/include_scan.h"

namespace cubinet {

// Whether a source's own code, outside every #if, uses __FILE__ or a macro that does in all its
// definitions. Knowing that saves the server a run of the preprocessor. A wrong yes costs the hits
// in other folders, and a wrong no costs that run.
bool SurelyNamesItself(absl::string_view source, const IncludeScan::Macros& macros);

}  // namespace cubinet
