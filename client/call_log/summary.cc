#include "client/call_log/summary.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <queue>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/base/paths.h"

namespace cubinet {
namespace {

double RunSeconds(const LoggedCall& call) {
  double seconds = 0;
  for (const LoggedStep& step : call.steps) seconds += step.cached ? 0 : step.seconds;
  // The time that a miss has waited for its turn is no cost of its source.
  return call.outcome == CallOutcome::kMiss && !call.steps.empty() ? seconds : call.seconds;
}

// Gives each span, in the order of their starts, the lowest track that is free.
class Tracks {
 public:
  int For(double start, double seconds) {
    for (; !busy_.empty() && busy_.top().first <= start; busy_.pop())
      free_.insert(busy_.top().second);
    const int track =
        free_.empty() ? static_cast<int>(busy_.size()) + 1 : free_.extract(free_.begin()).value();
    busy_.emplace(start + seconds, track);
    return track;
  }

 private:
  using EndAndTrack = std::pair<double, int>;
  std::priority_queue<EndAndTrack, std::vector<EndAndTrack>, std::greater<>> busy_;
  std::set<int> free_;
};

}  // namespace

uint64_t CallSummary::compiles() const {
  uint64_t count = 0;
  for (const auto& [outcome, calls] : outcomes)
    count += outcome == CallOutcome::kPassed ? 0 : calls;
  return count;
}

CallSummary CallSummary::Of(const std::vector<LoggedCall>& calls) {
  CallSummary summary;
  std::map<std::pair<CallOutcome, std::string>, Reason> reasons;
  std::map<std::string, Source> sources;
  for (const LoggedCall& call : calls) {
    ++summary.outcomes[call.outcome];
    if (call.outcome == CallOutcome::kPassed) continue;
    summary.spent_seconds += call.seconds;
    summary.saved_seconds += call.cached_seconds;
    if (call.outcome == CallOutcome::kHit) {
      summary.client_hits += call.from_client ? 1 : 0;
      summary.saved_seconds -= std::min(call.seconds, call.cached_seconds);
      continue;
    }
    const std::string path =
        call.source.empty() ? "" : NormalizePath(JoinPath(call.folder, call.source));
    std::set<std::string> kinds;
    for (const std::string& text : call.reasons) {
      const std::string kind = text.substr(0, text.find(": "));
      if (!kinds.insert(kind).second) continue;
      const Reason first{call.outcome, kind, 0, text, path};
      ++reasons.try_emplace({call.outcome, kind}, first).first->second.count;
    }
    Source& source = sources.try_emplace(path, Source{path}).first->second;
    ++source.calls;
    source.seconds += RunSeconds(call);
  }
  for (auto& [key, reason] : reasons) summary.reasons.push_back(std::move(reason));
  for (auto& [path, source] : sources) {
    if (!path.empty()) summary.sources.push_back(std::move(source));
  }
  std::ranges::stable_sort(summary.reasons, std::greater(), &Reason::count);
  std::ranges::stable_sort(summary.sources, std::greater(), &Source::seconds);
  return summary;
}

std::string TimelineOf(std::vector<LoggedCall> calls) {
  using Json = nlohmann::ordered_json;
  enum Group : uint8_t { kCalls = 1, kSteps };
  std::ranges::sort(calls, std::less(), &LoggedCall::start);
  Json events = Json::array();
  for (const auto& [group, name] :
       {std::pair{kCalls, "calls"}, std::pair{kSteps, "steps on the server"}})
    events.push_back(
        {{"name", "process_name"}, {"ph", "M"}, {"pid", group}, {"args", {{"name", name}}}});
  std::map<Group, Tracks> tracks;
  const auto add = [&](Group group, const std::string& name, double start, double seconds,
                       Json details) {
    events.push_back({{"name", name},
                      {"ph", "X"},
                      {"pid", group},
                      {"tid", tracks[group].For(start, seconds)},
                      {"ts", (start - calls[0].start) * 1e6},
                      {"dur", seconds * 1e6},
                      {"args", std::move(details)}});
  };

  std::multimap<double, std::pair<const LoggedCall*, const LoggedStep*>> steps;
  for (const LoggedCall& call : calls) {
    const std::string outcome(OutcomeName(call.outcome));
    add(kCalls,
        absl::StrCat(call.source.empty() ? call.tool : BaseName(call.source), " (", outcome, ")"),
        call.start, call.seconds,
        {{"source", call.source}, {"outcome", outcome}, {"reasons", call.reasons}});
    for (const LoggedStep& step : call.steps) {
      if (!step.cached) steps.emplace(call.start + step.start, std::pair{&call, &step});
    }
  }
  for (const auto& [start, entry] : steps) {
    const auto [call, step] = entry;
    add(kSteps, absl::StrCat(step->tool, step->target.empty() ? "" : " ", step->target), start,
        step->seconds, {{"source", call->source}});
  }
  return Json{{"traceEvents", events}}.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace cubinet
