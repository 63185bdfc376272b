#include "client/cli/report.h"

#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "client/call_log/summary.h"
#include "client/cli/commands/commands.h"
#include "core/base/files.h"
#include "core/base/outputs.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

using Json = nlohmann::ordered_json;

struct ReportArguments {
  std::string log;
  std::string timeline;
  uint32_t top = 10;
  bool json = false;
};

double HitRate(CallSummary& summary) {
  const auto hits = static_cast<double>(summary.outcomes[CallOutcome::kHit]);
  return summary.compiles() == 0 ? 0 : hits / static_cast<double>(summary.compiles());
}

Json ToJson(CallSummary& summary) {
  Json object = {{"compiles", summary.compiles()}, {"hit_rate", HitRate(summary)}};
  for (const CallOutcome outcome : {CallOutcome::kHit, CallOutcome::kMiss, CallOutcome::kHostLocal,
                                    CallOutcome::kLocal, CallOutcome::kPassed})
    object[std::string(OutcomeName(outcome))] = summary.outcomes[outcome];
  object.update({{"client_hits", summary.client_hits},
                 {"saved_seconds", summary.saved_seconds},
                 {"spent_seconds", summary.spent_seconds},
                 {"reasons", Json::array()},
                 {"dearest", Json::array()}});
  for (const CallSummary::Reason& reason : summary.reasons) {
    object["reasons"].push_back({{"outcome", std::string(OutcomeName(reason.outcome))},
                                 {"reason", reason.kind},
                                 {"count", reason.count},
                                 {"example", reason.example},
                                 {"source", reason.source}});
  }
  for (const CallSummary::Source& source : summary.sources)
    object["dearest"].push_back(
        {{"source", source.path}, {"calls", source.calls}, {"seconds", source.seconds}});
  return object;
}

void PrintReasons(const CallSummary& summary, CallOutcome outcome, const char* heading) {
  for (const CallSummary::Reason& reason : summary.reasons) {
    if (reason.outcome != outcome) continue;
    std::cout << std::exchange(heading, "")
              << absl::StrFormat("%7d  %s\n", reason.count, reason.kind);
    if (reason.example == reason.kind) continue;
    std::cout << absl::StrFormat("%9ssuch as: %s\n", "",
                                 reason.example.substr(reason.kind.size() + 2));
  }
}

void Print(CallSummary& summary) {
  std::map<CallOutcome, uint64_t>& count = summary.outcomes;
  std::cout << absl::StrFormat(
      "compiles     %d\nhits         %d (%.1f%%), %d of them from the client cache\nmisses       "
      "%d\n"
      "host local   %d\nlocal        %d\npassed on    %d (links and probes)\n"
      "time saved   %.1f s\ntime spent   %.1f s\n",
      summary.compiles(), count[CallOutcome::kHit], 100 * HitRate(summary), summary.client_hits,
      count[CallOutcome::kMiss], count[CallOutcome::kHostLocal], count[CallOutcome::kLocal],
      count[CallOutcome::kPassed], summary.saved_seconds, summary.spent_seconds);
  PrintReasons(summary, CallOutcome::kMiss, "\nWhy they missed\n");
  PrintReasons(summary, CallOutcome::kHostLocal, "\nWhy the host compiler ran locally\n");
  PrintReasons(summary, CallOutcome::kLocal, "\nWhy they ran locally\n");
  if (!summary.sources.empty()) std::cout << "\nThe slowest files\n";
  for (const CallSummary::Source& source : summary.sources)
    std::cout << absl::StrFormat("%7.1f s  %s\n", source.seconds, source.path);
}

int Report(const ReportArguments& arguments) {
  if (FileStamp(arguments.log).empty()) {
    return Fail(Rejected("there is no ", arguments.log,
                         ". If CUBINET_LOG named it, no compile has gone through "
                         "Cubinet: a framework may have had all in its own cache, and a build that "
                         "calls nvcc by name needs `cubinet nvcc` there. Without `cubinet exec`, "
                         "give CUBINET_LOG an absolute path"));
  }
  std::vector<LoggedCall> calls;
  const absl::StatusOr<uint64_t> others =
      ReadLog(arguments.log, [&](LoggedCall call) { calls.push_back(std::move(call)); });
  if (!others.ok()) return FailInput(others.status());
  if (*others != 0)
    std::cerr << "cubinet: warning: " << arguments.log << " has " << Count(*others, "damaged line")
              << "\n";
  CallSummary summary = CallSummary::Of(calls);
  summary.sources.resize(std::min<size_t>(summary.sources.size(), arguments.top));

  if (!arguments.timeline.empty()) {
    const absl::Status allowed = CheckOutputs({AnyOutput(arguments.timeline)}, {arguments.log});
    if (!allowed.ok()) return FailUsage(allowed.message());
    const absl::Status written = ReplaceFile(arguments.timeline, TimelineOf(std::move(calls)));
    if (!written.ok()) return Fail(written);
  }
  arguments.json ? PrintJson(ToJson(summary)) : Print(summary);
  return kExitDone;
}

}  // namespace

void AddReportCommand(CommandLine& program) {
  CommandLine command =
      program.Subcommand("report", "Sum up a build's hits, misses and local runs");
  const auto arguments = std::make_shared<ReportArguments>();
  command.Option("LOG", "", arguments->log, "The file that CUBINET_LOG named");
  command.Option("-o,--timeline", "FILE", arguments->timeline,
                 "Also write a timeline for Perfetto");
  command.Option("--top", "N", arguments->top, "How many of the slowest files to list (10)");
  command.Flag("--json", arguments->json, "Print JSON");
  command.Examples(R"(
  CUBINET_LOG=build.log cubinet exec -- pip wheel .
  cubinet report build.log --timeline build.json)");
  command.Action([arguments] { return Report(*arguments); });
}

}  // namespace cubinet
