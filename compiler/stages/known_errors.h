#pragma once

// What particular errors of NVIDIA's tools and GCC mean. The tools tell that only in words, and
// this is the one place that knows those words.

#include "core/request/stage_table.h"
#include "cubinet/artifact.h"

namespace cubinet {

// Sets its cause, and adds a line of advice, if it is an error that we know.
void ExplainKnownError(Diagnostic& diagnostic, Stage stage);

// Whether it is an error of nvcc's front end that the host's headers, or the host's memory, bring
// about. NVRTC has neither.
bool IsClashWithHost(const Diagnostic& error);

// NVIDIA's tools report their own failures with the exit status that they use for bad input.
bool ToolBlamesItself(absl::string_view log);

}  // namespace cubinet
