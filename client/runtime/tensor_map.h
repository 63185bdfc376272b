#pragma once

#include "absl/status/status.h"
#include "cubinet/runtime_c.h"

namespace cubinet {

// InvalidArgument names the field, its value and its limit.
absl::Status CreateTensorMap(const cubinet_tensor_layout& layout, cubinet_tensor_map* map);

}  // namespace cubinet
