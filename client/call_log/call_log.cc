#include "client/call_log/call_log.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "core/base/fd.h"
#include "core/base/files.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;
constexpr int kMaxDepth = 8;
// In the order of CallOutcome.
constexpr std::array<absl::string_view, 5> kOutcomeNames = {"hit", "miss", "host_local", "local",
                                                            "passed"};

double Rounded(double seconds) { return std::round(seconds * 1e4) / 1e4; }

// Throws if a field is absent or of another type.
LoggedCall FromJson(const Json& line) {
  const auto* name = std::ranges::find(kOutcomeNames, line.at("outcome").get<std::string>());
  if (name == kOutcomeNames.end()) throw std::invalid_argument("no outcome");
  LoggedCall call{.tool = line.at("tool"),
                  .folder = line.at("folder"),
                  .source = line.at("source"),
                  .outcome = static_cast<CallOutcome>(name - kOutcomeNames.begin()),
                  .from_client = line.at("from_client"),
                  .reasons = line.at("reasons").get<std::vector<std::string>>(),
                  .status = line.at("status"),
                  .start = line.at("start"),
                  .seconds = line.at("seconds"),
                  .cached_seconds = line.at("cached_seconds")};
  for (const Json& step : line.at("steps")) {
    call.steps.push_back({step.at("tool"), step.at("target"), step.at("cached"), step.at("start"),
                          step.at("seconds")});
  }
  return call;
}

}  // namespace

absl::string_view OutcomeName(CallOutcome outcome) {
  return kOutcomeNames.at(static_cast<size_t>(outcome));
}

double TimeNow() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

absl::Status AppendToLog(const std::string& path, const LoggedCall& call) {
  Json steps = Json::array();
  for (const LoggedStep& step : call.steps) {
    steps.push_back({{"tool", step.tool},
                     {"target", step.target},
                     {"cached", step.cached},
                     {"start", Rounded(step.start)},
                     {"seconds", Rounded(step.seconds)}});
  }
  const Json line = {{"version", kVersion},
                     {"tool", call.tool},
                     {"folder", call.folder},
                     {"source", call.source},
                     {"outcome", std::string(OutcomeName(call.outcome))},
                     {"from_client", call.from_client},
                     {"reasons", call.reasons},
                     {"status", call.status},
                     {"start", Rounded(call.start)},
                     {"seconds", Rounded(call.seconds)},
                     {"cached_seconds", Rounded(call.cached_seconds)},
                     {"steps", steps}};
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file.valid()) return SystemError("open " + path);
  // On NFS, appending is not atomic by itself.
  flock(file.get(), LOCK_EX);
  return WriteAll(file.get(), line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

absl::StatusOr<uint64_t> ReadLog(const std::string& path,
                                 const std::function<void(LoggedCall)>& take) {
  CUBINET_ASSIGN_OR_RETURN(const std::string text, ReadUserText(path));
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= kMaxDepth; };
  uint64_t calls = 0;
  uint64_t others = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    try {
      const Json json = Json::parse(line.begin(), line.end(), is_shallow);
      if (json.at("version").get<int>() > kVersion)
        return Rejected(path, " was written by a later Cubinet");
      take(FromJson(json));
      ++calls;
    } catch (const std::exception&) {
      ++others;
    }
  }
  if (calls == 0 && others != 0) return Rejected(path, " is no file that CUBINET_LOG has filled");
  return others;
}

}  // namespace cubinet
