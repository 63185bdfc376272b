#pragma once

// What the commands print. Results go to stdout, all else to stderr.

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "absl/status/status.h"
#include "core/base/counted.h"
#include "cubinet/artifact.h"

namespace cubinet {

// 0 for success, 1 where the input is to blame, and 3 for any other failure.
int ExitStatusOf(const absl::Status& status);

// Prints the error and returns the exit status for it.
int Fail(const absl::Status& status);
// For an error that the user's file is to blame for, whatever its code.
int FailInput(const absl::Status& status);
int FailUsage(absl::string_view message);

// "2026-01-31T12:00:00Z", from the seconds since 1970.
std::string TimeText(int64_t seconds);

void PrintJson(const nlohmann::ordered_json& value);

// Prints diagnostics and any error, and with `json` one object. Returns the exit status. `output`
// is where the artifact was written.
int ReportResult(const Result& result, const std::string& output, bool json);

}  // namespace cubinet
