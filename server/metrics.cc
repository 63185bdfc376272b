#include "server/metrics.h"

#include <spdlog/spdlog.h>

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "server/page_server.h"

namespace cubinet {
namespace {

struct Series {
  std::string name;
  // As they are written. No name of ours needs escaping.
  std::string labels;
  double unit = 1;
};

std::string Label(absl::string_view name, absl::string_view value) {
  return absl::StrCat("{", name, "=\"", value, "\"}");
}

Series SeriesOf(const std::string& counter) {
  static const std::set<std::string> kGauges = {
      "bucket_backlog",   "callers_waiting", "disk_bytes",   "disk_limit_bytes",
      "job_memory_bytes", "jobs_queued",     "jobs_running", "pch_bytes",
      "paused_bytes",     "pinned_bytes",    "problems",     "transfer_bytes"};
  absl::string_view stem = counter;
  if (kGauges.contains(counter)) return {counter};
  if (absl::ConsumePrefix(&stem, "hits_from_")) return {"tier_hits_total", Label("tier", stem)};
  if (absl::ConsumeSuffix(&stem, "_runs")) return {"stage_runs_total", Label("stage", stem)};
  if (counter == "queue_microseconds") return {"queue_seconds_total", {}, 1e-6};
  if (absl::ConsumeSuffix(&stem, "_microseconds"))
    return {"stage_seconds_total", Label("stage", stem), 1e-6};
  return {counter + "_total"};
}

std::string PageOf(ServerStats stats) {
  stats.counters["problems"] = stats.problems.size();
  std::map<std::string, std::string> lines_by_name;
  for (const auto& [counter, value] : stats.counters) {
    const Series series = SeriesOf(counter);
    absl::StrAppendFormat(&lines_by_name[series.name], "cubinet_%s%s %.15g\n", series.name,
                          series.labels, static_cast<double>(value) * series.unit);
  }
  std::string page;
  for (const auto& [name, lines] : lines_by_name)
    absl::StrAppend(&page, "# TYPE cubinet_", name,
                    name.ends_with("_total") ? " counter\n" : " gauge\n", lines);
  return page;
}

}  // namespace

absl::StatusOr<std::shared_ptr<void>> ServeMetrics(const std::string& address,
                                                   const std::function<ServerStats()>& stats,
                                                   const std::function<absl::Status()>& readiness) {
  const auto ready_page = [readiness]() -> absl::StatusOr<std::string> {
    CUBINET_RETURN_IF_ERROR(readiness());
    return "ready\n";
  };
  auto server = PageServer::Start(
      address, {{"/metrics", [stats] { return PageOf(stats()); }}, {"/ready", ready_page}});
  if (!server.ok()) return WithContext(server.status(), "cannot serve metrics on " + address);
  spdlog::info("metrics at http://{}:{}/metrics", address.substr(0, address.rfind(':')),
               (*server)->port());
  return std::shared_ptr<void>(*std::move(server));
}

}  // namespace cubinet
