#pragma once

#include <string>

#include "cubinet/runtime_c.h"

namespace cubinet::python {

// Raises the class of that name in cubinet._errors.
[[noreturn]] void Raise(const char* name, const std::string& message);

// Raises this thread's last error, unless the status is CUBINET_OK.
void Check(cubinet_status status);

}  // namespace cubinet::python
