#include "client/measure/trace_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

// Perfetto takes 0 for the idle process, and wants no thread to have a process's number.
constexpr uint32_t kFirstProcess = 1;
constexpr size_t kFirstThread = 10000;

}  // namespace

void TraceFile::Add(const cubinet_trace_event& event) {
  const std::string name = ToValidUtf8(event.name);
  const size_t thread =
      threads_.try_emplace({event.sm, event.block, event.warp}, kFirstThread + threads_.size())
          .first->second;
  absl::StrAppendFormat(&events_, R"({"name":%s,"pid":%d,"tid":%d,"ts":%.3f,)",
                        nlohmann::json(name).dump(), kFirstProcess + event.sm, thread,
                        event.start_nanoseconds / 1000);
  const std::string payload =
      event.has_payload != 0 ? absl::StrCat(R"("payload":)", event.payload) : "";
  if (event.is_range != 0) {
    absl::StrAppendFormat(&events_, R"("ph":"X","dur":%.3f,"args":{"cycles":%d%s%s}},)",
                          event.nanoseconds / 1000, event.cycles, payload.empty() ? "" : ",",
                          payload);
  } else {
    absl::StrAppend(&events_, R"("ph":"i","s":"t","args":{)", payload, "}},");
  }
  events_ += '\n';
  Totals& totals = totals_[{name, event.is_range != 0}];
  totals.nanoseconds.push_back(event.nanoseconds);
  totals.cycles.push_back(event.cycles);
}

std::string TraceFile::Json(uint64_t dropped) const {
  std::string text = absl::StrCat(R"({"displayTimeUnit":"ns","otherData":{"dropped":)", dropped,
                                  R"(},"traceEvents":[)", "\n", events_);
  const auto describe = [&](const char* what, uint32_t sm, size_t thread,
                            const nlohmann::json& arguments) {
    absl::StrAppendFormat(&text, R"({"name":"%s","ph":"M","pid":%d,"tid":%d,"args":%s},%c)", what,
                          kFirstProcess + sm, thread, arguments.dump(), '\n');
  };
  size_t order = 0;
  uint32_t last_sm = UINT32_MAX;
  for (const auto& [place, thread] : threads_) {
    const auto [sm, block, warp] = place;
    if (sm != last_sm) describe("process_name", sm, thread, {{"name", absl::StrCat("SM ", sm)}});
    last_sm = sm;
    describe("thread_name", sm, thread, {{"name", absl::StrCat("block ", block, ", warp ", warp)}});
    describe("thread_sort_index", sm, thread, {{"sort_index", order}});
    ++order;
  }
  // JSON allows no comma after the last event.
  if (text.ends_with(",\n")) text.erase(text.size() - 2, 1);
  return text + "]}\n";
}

std::string TraceFile::Summary() const {
  std::string text =
      absl::StrFormat("%-24s %9s %11s %11s %11s %14s %12s\n", "name", "count", "least ns",
                      "median ns", "most ns", "median cycles", "total us");
  for (auto [key, totals] : totals_) {
    const auto& [name, is_range] = key;
    const size_t count = totals.cycles.size();
    std::ranges::sort(totals.nanoseconds);
    std::ranges::sort(totals.cycles);
    const std::vector<double>& times = totals.nanoseconds;
    absl::StrAppendFormat(&text, "%-24s %9d", absl::Utf8SafeCHexEscape(name), count);
    if (is_range) {
      absl::StrAppendFormat(&text, " %11.0f %11.0f %11.0f %14d %12.1f", times[0], times[count / 2],
                            times.back(), totals.cycles[count / 2],
                            std::accumulate(times.begin(), times.end(), 0.0) / 1000);
    }
    text += '\n';
  }
  return text;
}

}  // namespace cubinet
