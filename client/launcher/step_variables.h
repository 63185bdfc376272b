#pragma once

// Which of this machine's variables the server may see. A step says which it has asked for, so a
// variable that is on neither list below cannot change a result unnoticed.

#include <string>

#include "client/launcher/programs.h"

namespace cubinet {

// Those of `all` that steps get, with the locale's codeset.
Variables VariablesForSteps(const Variables& all);

// Whether a step that asked for this variable, and did not get it, does the same with any value.
bool IsIdleVariable(const std::string& name);

}  // namespace cubinet
