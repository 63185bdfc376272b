#include "client/cli/report.h"

#include <array>
#include <ctime>
#include <iostream>
#include <nlohmann/json.hpp>

#include "client/cli/code_json.h"
#include "core/base/status.h"
#include "core/command_line/command_line.h"

namespace cubinet {
namespace {

using Json = nlohmann::ordered_json;

void PrintDiagnostics(const std::vector<Diagnostic>& diagnostics) {
  for (const Diagnostic& diagnostic : diagnostics) std::cerr << diagnostic.ToString() + "\n";
}

}  // namespace

int ExitStatusOf(const absl::Status& status) {
  if (status.ok()) return kExitDone;
  return absl::IsInvalidArgument(status) ? kExitRejected : kExitFault;
}

int Fail(const absl::Status& status) {
  std::cerr << absl::StrCat("cubinet: ", status.message(), "\n");
  return ExitStatusOf(status);
}

int FailInput(const absl::Status& status) { return Fail(Rejected(status.message())); }

int FailUsage(absl::string_view message) {
  std::cerr << absl::StrCat("cubinet: ", message, "\n");
  return kExitUsage;
}

std::string TimeText(int64_t seconds) {
  std::array<char, 32> text{};
  if (std::tm parts{}; gmtime_r(&seconds, &parts) != nullptr)
    std::strftime(text.data(), text.size(), "%FT%TZ", &parts);
  return text.data();
}

void PrintJson(const Json& value) {
  std::cout << value.dump(2, ' ', false, Json::error_handler_t::replace) << "\n";
}

int ReportResult(const Result& result, const std::string& output, bool json) {
  if (result.artifact.ok()) {
    PrintDiagnostics(result.artifact->warnings);
    if (!json) return kExitDone;
    Json object = {
        {"key", result.key.Hex()}, {"cache", result.hit ? "hit" : "miss"}, {"output", output}};
    object.update(ToJson(*result.artifact));
    PrintJson(object);
    return kExitDone;
  }
  absl::Status status = result.artifact.status();
  const bool rejected = absl::IsInvalidArgument(status);
  if (json) {
    PrintJson({{"outcome", rejected ? "rejected" : "fault"},
               {"error", std::string(status.message())},
               {"stage", result.failed_stage.empty() ? Json() : Json(result.failed_stage)},
               {"diagnostics", ToJson(result.diagnostics)}});
  }
  PrintDiagnostics(result.diagnostics);
  // After its first line, a rejection repeats its first error.
  if (rejected && !result.diagnostics.empty()) {
    status = absl::InvalidArgumentError(status.message().substr(0, status.message().find('\n')));
  }
  return Fail(status);
}

}  // namespace cubinet
