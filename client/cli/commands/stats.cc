#include <algorithm>
#include <array>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "client/cli/commands/commands.h"
#include "client/cli/report.h"
#include "client/cli/task_arguments.h"
#include "client/rpc/retrying_stub.h"
#include "client/stand_ins/outcome_counts.h"

namespace cubinet {
namespace {

// What most people look for comes first.
constexpr std::array kFirstCounters = {"requests", "hits", "misses", "rejections", "faults"};

struct StatsArguments {
  bool json = false;
  ServerArguments server;
};

void PrintCounters(const ServerStats& stats) {
  std::vector<std::pair<std::string, uint64_t>> counters(stats.counters.begin(),
                                                         stats.counters.end());
  std::ranges::stable_sort(counters, {}, [](const auto& counter) {
    return std::ranges::find(kFirstCounters, counter.first);
  });
  for (const auto& [name, value] : counters) std::cout << absl::StrFormat("%-30s%d\n", name, value);
}

void PrintOutcomeCounts(const std::vector<OutcomeCount>& outcomes) {
  for (const auto& [name, count, reason] : outcomes)
    std::cout << absl::StrFormat("%-30s%d%s\n", name, count,
                                 reason.empty() ? "" : "   last: " + reason);
}

int ShowStats(const StatsArguments& arguments) {
  const absl::StatusOr<ClientSettings> settings = arguments.server.Settings();
  if (!settings.ok()) return FailUsage(settings.status().message());
  const absl::StatusOr<ServerStats> stats = RetryingStub(*settings).GetStats();
  const std::vector<OutcomeCount> outcomes = ReadOutcomeCounts(settings->cache_dir);
  if (!stats.ok()) {
    if (!arguments.json) PrintOutcomeCounts(outcomes);
    return Fail(stats.status());
  }

  const char* health = stats->problems.empty() ? "ok" : "degraded";
  if (arguments.json) {
    nlohmann::ordered_json object = {
        {"health", health}, {"problems", stats->problems}, {"sandbox", stats->sandbox}};
    for (const auto& [name, value] : stats->counters) object[name] = value;
    for (const OutcomeCount& outcome : outcomes) object[outcome.name] = outcome.count;
    PrintJson(object);
    return kExitDone;
  }
  std::cout << absl::StrFormat("%-30s%s\n%-30s%s\n", "health", health, "sandbox", stats->sandbox);
  for (const auto& problem : stats->problems)
    std::cout << absl::StrFormat("%-30s%s\n", "problem", problem);
  PrintCounters(*stats);
  PrintOutcomeCounts(outcomes);
  return kExitDone;
}

}  // namespace

void AddStatsCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("stats", "Show the server's health, and counts since it started");
  const auto arguments = std::make_shared<StatsArguments>();
  command.Flag("--json", arguments->json, "Print JSON");
  arguments->server.AddTo(command);
  command.Examples(R"(
  cubinet stats
  cubinet stats --server 127.0.0.1:7455 --json | jq .compiles)");
  command.Action([arguments] { return ShowStats(*arguments); });
}

}  // namespace cubinet
