#pragma once

#include "absl/strings/string_view.h"
#include "cubinet/artifact.h"

namespace cubinet {

// Sets each parameter's `type` from the mangled name of a C++ function, such as "_Z5plainPKfPfj",
// and its `kind` where the type gives that away. Template parameters are substituted; a member of a
// template stays as it is written, as in "Traits<float>::Value". Changes nothing if the name does
// not demangle, or has more or fewer parameters than the kernel.
void AddParameterTypes(absl::string_view mangled_function, KernelInfo& kernel);

}  // namespace cubinet
