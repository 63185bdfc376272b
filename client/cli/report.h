#pragma once

// What the commands print. Results go to stdout, all else to stderr.

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "absl/status/status.h"
#include "cubinet/artifact.h"

namespace cubinet {

inline constexpr const char* kClearLine = "\r\033[K";

// Prints the error and returns the exit status for it.
int Fail(const absl::Status& status);
// For an error that the user's file is to blame for, whatever its code.
int FailInput(const absl::Status& status);
int FailUsage(absl::string_view message);

// "1 kernel", "2 kernels".
std::string Count(size_t count, absl::string_view noun);

// "2026-01-31T12:00:00Z", from the seconds since 1970.
std::string TimeText(int64_t seconds);

void PrintJson(const nlohmann::ordered_json& value);

// Prints diagnostics and any error, and with `json` one object. Returns the exit status. `output`
// is where the artifact was written.
int ReportResult(const Result& result, const std::string& output, bool json);

}  // namespace cubinet
