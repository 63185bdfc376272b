#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "cubinet/v1/plan.pb.h"

namespace cubinet {

// The files that the text enters, in order, each once.
std::vector<v1::IncludedFile> IncludedFiles(absl::string_view preprocessed);

}  // namespace cubinet
