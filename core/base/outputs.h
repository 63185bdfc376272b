#pragma once

// What keeps a command from destroying a user's files. A refusal is one of usage.

#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace cubinet {

// Refuses an output that is one of the inputs or another output, under whatever name, or that is a
// source, a manifest or a key, or that cannot be made. Empty names, "-" and devices pass.
absl::Status CheckOutputs(const std::vector<std::string>& outputs,
                          const std::set<std::string>& inputs);

// For an output whose name the user did not choose: a file that is there must hold `mark`, as all
// do that this command writes.
absl::Status CheckIsOurs(const std::string& output, absl::string_view mark);

}  // namespace cubinet
