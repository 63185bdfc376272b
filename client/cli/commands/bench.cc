// docs/reference/measuring.md gives the method and its reasons.

#include <algorithm>
#include <cmath>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "client/cli/commands/commands.h"
#include "client/cli/launch_options.h"
#include "client/cli/report.h"
#include "client/measure/stopwatch.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr uint64_t kMaxSets = 32768;
constexpr double kLeastSampleSeconds = 0.002;
constexpr double kMaxSampleSeconds = 0.5;
constexpr double kWindowSeconds = 0.25;
constexpr double kMaxWarmUpSeconds = 10;
constexpr double kSettled = 0.01;
constexpr size_t kLeastSamples = 25;

struct BenchArguments {
  LaunchOptions launch;
  std::vector<std::string> kernels;
  std::vector<std::string> others;
  uint32_t seconds = 1;
  bool json = false;
};

struct Variant {
  std::string name;
  LaunchOptions::Prepared prepared;
  uint64_t sets = 1;
  uint64_t launches = 1;
  void* graph = nullptr;
  // Of one launch, in each sample.
  std::vector<double> seconds;
};

double Quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[std::lround(share * static_cast<double>(values.size() - 1))];
}

class Bench {
 public:
  Bench(const BenchArguments& arguments, Stopwatch watch, std::vector<Variant> variants)
      : arguments_(arguments), watch_(std::move(watch)), variants_(std::move(variants)) {}

  absl::Status Run() {
    for (Variant& variant : variants_) CUBINET_RETURN_IF_ERROR(MakeGraph(variant));
    CUBINET_RETURN_IF_ERROR(WarmUp());
    CUBINET_RETURN_IF_ERROR(
        Sample(static_cast<double>(arguments_.seconds * variants_.size()), kLeastSamples).status());
    arguments_.json ? PrintJson(Json()) : PrintTable();
    return absl::OkStatus();
  }

 private:
  absl::Status MakeGraph(Variant& variant) {
    KernelArguments& values = variant.prepared.arguments;
    const auto record = [&](void* stream) {
      runtime::LaunchConfig config = arguments_.launch.config;
      config.stream = stream;
      absl::Status status;
      for (uint64_t i = 0; i < variant.launches && status.ok(); ++i)
        status = values.Launch(variant.prepared.kernel, config, i);
      return status;
    };
    Stopwatch::Clocks clocks;
    CUBINET_ASSIGN_OR_RETURN(variant.graph, watch_.Record(record));
    CUBINET_ASSIGN_OR_RETURN(const double once, watch_.Time(variant.graph, clocks));
    // Twice the cache lies between two uses of one set.
    const uint64_t bytes = values.array_bytes();
    const uint64_t wanted = bytes == 0 ? 1 : (2 * watch_.l2_bytes() + bytes - 1) / bytes + 1;
    const auto affordable =
        static_cast<uint64_t>(std::clamp<double>(kMaxSampleSeconds / once, 2, kMaxSets));
    if (wanted > affordable)
      std::cerr << "cubinet: warning: the arrays of " << variant.name
                << " are so small that some stay in the L2 cache\n";
    variant.launches = variant.sets = std::min(wanted, affordable);
    CUBINET_RETURN_IF_ERROR(values.MakeSets(variant.sets));
    for (;; variant.launches *= 4) {
      CUBINET_ASSIGN_OR_RETURN(variant.graph, watch_.Record(record));
      CUBINET_ASSIGN_OR_RETURN(const double seconds, watch_.Time(variant.graph, clocks));
      if (seconds >= kLeastSampleSeconds || variant.launches >= kMaxSets) return absl::OkStatus();
    }
  }

  // The variants take turns, also at going first. Gives the seconds for which the GPU ran.
  absl::StatusOr<double> Sample(double seconds, size_t rounds) {
    for (Variant& variant : variants_) variant.seconds.clear();
    sm_mhz_.clear();
    double spent = 0;
    for (size_t round = 0; round < rounds || spent < seconds; ++round) {
      for (size_t turn = 0; turn < variants_.size(); ++turn) {
        Variant& variant = variants_[(round + turn) % variants_.size()];
        CUBINET_ASSIGN_OR_RETURN(const double time, watch_.Time(variant.graph, clocks_));
        variant.seconds.push_back(time / static_cast<double>(variant.launches));
        sm_mhz_.push_back(clocks_.sm);
        spent += 2 * std::max(time, kLeastSampleSeconds / 2);
      }
    }
    return spent;
  }

  // Until three windows in a row agree in the clock and in every variant's time.
  absl::Status WarmUp() {
    std::vector<double> before;
    for (int agreeing = 0; !(settled_ = agreeing == 2) && warm_up_seconds_ < kMaxWarmUpSeconds;) {
      CUBINET_ASSIGN_OR_RETURN(const double spent, Sample(kWindowSeconds, 1));
      warm_up_seconds_ += spent;
      std::vector<double> now = {Quantile(sm_mhz_, 0.5)};
      for (const Variant& variant : variants_) now.push_back(Quantile(variant.seconds, 0.5));
      const auto close = [](double a, double b) { return std::abs(a - b) <= kSettled * b; };
      agreeing = std::ranges::equal(now, before, close) ? agreeing + 1 : 0;
      before = now;
    }
    if (!settled_)
      std::cerr << "cubinet: warning: clocks and times did not settle; another program may be "
                   "using the GPU\n";
    return absl::OkStatus();
  }

  nlohmann::ordered_json Json() const {
    nlohmann::ordered_json variants;
    for (const Variant& variant : variants_) {
      variants.push_back(
          {{"name", variant.name},
           {"median_seconds", Quantile(variant.seconds, 0.5)},
           {"p10_seconds", Quantile(variant.seconds, 0.1)},
           {"p90_seconds", Quantile(variant.seconds, 0.9)},
           {"samples", variant.seconds.size()},
           {"launches", variant.launches * variant.seconds.size()},
           {"rotated_bytes", variant.sets * variant.prepared.arguments.array_bytes()}});
    }
    nlohmann::ordered_json clocks;
    if (clocks_.sm != 0)
      clocks = {{"sm_least_mhz", Quantile(sm_mhz_, 0)},
                {"sm_median_mhz", Quantile(sm_mhz_, 0.5)},
                {"sm_most_mhz", Quantile(sm_mhz_, 1)},
                {"memory_mhz", clocks_.memory}};
    return {{"gpu", watch_.gpu_name()},
            {"l2_bytes", watch_.l2_bytes()},
            {"warm_up_seconds", warm_up_seconds_},
            {"settled", settled_},
            {"clocks", clocks},
            {"variants", variants}};
  }

  void PrintTable() const {
    std::cout << absl::StrFormat("%12s %12s %12s %8s %9s %12s  %s\n", "median us", "p10 us",
                                 "p90 us", "ratio", "launches", "rotated MiB", "kernel");
    for (const Variant& variant : variants_) {
      const auto at = [&](double share) { return Quantile(variant.seconds, share) * 1e6; };
      std::cout << absl::StrFormat("%12.3f %12.3f %12.3f %8.3f %9d %12d  %s\n", at(0.5), at(0.1),
                                   at(0.9), at(0.5) / 1e6 / Quantile(variants_[0].seconds, 0.5),
                                   variant.launches * variant.seconds.size(),
                                   variant.sets * variant.prepared.arguments.array_bytes() >> 20,
                                   variant.name);
    }
    std::cout << absl::StrFormat("%s, %d MiB of L2, after %.1f s of warm-up; ", watch_.gpu_name(),
                                 watch_.l2_bytes() >> 20, warm_up_seconds_)
              << (clocks_.sm == 0 ? "its clocks cannot be read\n"
                                  : absl::StrFormat("SMs at %.0f to %.0f MHz, memory at %d MHz\n",
                                                    Quantile(sm_mhz_, 0), Quantile(sm_mhz_, 1),
                                                    clocks_.memory));
  }

  const BenchArguments& arguments_;
  const Stopwatch watch_;
  std::vector<Variant> variants_;
  Stopwatch::Clocks clocks_;
  std::vector<double> sm_mhz_;
  double warm_up_seconds_ = 0;
  bool settled_ = false;
};

absl::Status Measure(BenchArguments& arguments) {
  arguments.others.insert(arguments.others.begin(), arguments.launch.file);
  if (arguments.kernels.empty()) arguments.kernels.emplace_back();
  std::vector<Variant> variants;
  for (const std::string& file : arguments.others) {
    for (const std::string& id : arguments.kernels) {
      CUBINET_ASSIGN_OR_RETURN(auto prepared, arguments.launch.Prepare(file, id));
      std::string name = absl::StrCat(file, ": ", prepared.id);
      variants.push_back({std::move(name), std::move(prepared)});
    }
  }
  CUBINET_ASSIGN_OR_RETURN(Stopwatch watch, Stopwatch::Create());
  return Bench(arguments, std::move(watch), std::move(variants)).Run();
}

}  // namespace

void AddBenchCommand(CommandLine& program) {
  CommandLine command = program.Subcommand("bench", "Time a kernel, or compare variants of it");
  const auto arguments = std::make_shared<BenchArguments>();
  command.Option("--kernel", "ID", arguments->kernels,
                 "Needed if there are several; repeat it to compare them");
  command.Option("--against", "FILE", arguments->others,
                 "Another build of it, which gets the same launch");
  command.Option("--seconds", "N", arguments->seconds, "Of measuring, for each variant (1)");
  command.Flag("--json", arguments->json, "Print one JSON object");
  arguments->launch.AddTo(command, R"(
  cubinet bench old.cubin --against new.cubin --grid 65536 --block 256 16777216 2.5 \
    rand:f32:16777216 rand:f32:16777216)");
  command.Action([arguments]() -> int {
    absl::Status status = arguments->launch.Resolve();
    const runtime::Dim3& grid = arguments->launch.config.grid;
    if (grid.x == 0 || grid.y == 0 || grid.z == 0)
      status.Update(Rejected("a --grid with a 0 runs nothing"));
    if (!status.ok()) return FailUsage(status.message());
    status = Measure(*arguments);
    return status.ok() ? kExitDone : Fail(status);
  });
}

}  // namespace cubinet
