#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "cubinet/artifact.h"

namespace cubinet {

// The diagnostics in the log of NVRTC, ptxas, nvJitLink, LLVM or MLIR, without routine statistics,
// timings and summaries. `input_name` is what ptxas's input is called.
std::vector<Diagnostic> ParseToolLog(absl::string_view log, absl::string_view input_name);

// Bytes of spill stores by symbol, from the log of `ptxas -v`.
std::map<std::string, uint32_t> ParseSpills(absl::string_view log);

// Cuts a list down to a size that a person and a gRPC message can take. Errors are kept before
// warnings, and a last note counts what was left out.
void BoundDiagnostics(std::vector<Diagnostic>& diagnostics);
// The same for whole logs, whose ends are cut off.
void BoundToolLogs(std::vector<ToolLog>& logs);

}  // namespace cubinet
