#include "server/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <spdlog/spdlog.h>

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "server/page_server.h"

namespace cubinet {
namespace {

struct Series {
  std::string name;
  std::vector<prometheus::ClientMetric::Label> labels;
  double unit = 1;
};

Series SeriesOf(const std::string& counter) {
  static const std::set<std::string> kGauges = {
      "bucket_backlog",   "callers_waiting", "disk_bytes",    "disk_limit_bytes",
      "job_memory_bytes", "jobs_queued",     "jobs_running",  "pch_bytes",
      "pinned_bytes",     "problems",        "transfer_bytes"};
  absl::string_view stem = counter;
  if (kGauges.contains(counter)) return {counter};
  if (absl::ConsumePrefix(&stem, "hits_from_"))
    return {"tier_hits_total", {{"tier", std::string(stem)}}};
  if (absl::ConsumeSuffix(&stem, "_runs"))
    return {"stage_runs_total", {{"stage", std::string(stem)}}};
  if (counter == "queue_microseconds") return {"queue_seconds_total", {}, 1e-6};
  if (absl::ConsumeSuffix(&stem, "_microseconds"))
    return {"stage_seconds_total", {{"stage", std::string(stem)}}, 1e-6};
  return {counter + "_total"};
}

std::string PageOf(ServerStats stats) {
  stats.counters["problems"] = stats.problems.size();
  std::map<std::string, prometheus::MetricFamily> by_name;
  for (const auto& [counter, value] : stats.counters) {
    Series series = SeriesOf(counter);
    prometheus::MetricFamily& family = by_name[series.name];
    family.name = "cubinet_" + series.name;
    family.type = series.name.ends_with("_total") ? prometheus::MetricType::Counter
                                                  : prometheus::MetricType::Gauge;
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = std::move(series.labels);
    metric.gauge.value = static_cast<double>(value) * series.unit;
    metric.counter.value = metric.gauge.value;
  }
  std::vector<prometheus::MetricFamily> families;
  families.reserve(by_name.size());
  for (auto& [name, family] : by_name) families.push_back(std::move(family));
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace

absl::StatusOr<std::shared_ptr<void>> ServeMetrics(const std::string& address,
                                                   std::function<ServerStats()> stats) {
  auto server = PageServer::Start(address, "/metrics",
                                  [stats = std::move(stats)] { return PageOf(stats()); });
  if (!server.ok()) return WithContext(server.status(), "cannot serve metrics on " + address);
  spdlog::info("metrics at http://{}:{}/metrics", address.substr(0, address.rfind(':')),
               (*server)->port());
  return std::shared_ptr<void>(*std::move(server));
}

}  // namespace cubinet
