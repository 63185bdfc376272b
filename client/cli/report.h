#pragma once

// What the commands print. Results go to stdout, all else to stderr.

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "absl/status/status.h"
#include "cubinet/artifact.h"

namespace cubinet {

// Prints the error and returns the exit status for it.
int Fail(const absl::Status& status);
int FailUsage(absl::string_view message);

void PrintJson(const nlohmann::ordered_json& value);

// Prints diagnostics and any error, and with `json` one object. Returns the exit status. `output`
// is where the artifact was written.
int ReportResult(const Result& result, const std::string& output, bool json);

void ReportArtifact(const Artifact& artifact, bool json);

}  // namespace cubinet
