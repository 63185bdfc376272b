#include "server/node.h"

#include <spdlog/spdlog.h>

#include <array>
#include <ctime>

#include <unistd.h>
#include "absl/strings/numbers.h"
#include "cache/backup.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/replace_file.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr const char* kScrubbedFile = "scrubbed";
// A scrub in the background works a tenth of the time.
constexpr std::chrono::milliseconds kScrubWork{10};
constexpr std::chrono::milliseconds kScrubRest{90};

std::string NameOfNow() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts))};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Node>> Node::Open(const ServerConfig& config) {
  if (!config.backup_dir.empty()) {
    absl::Status usable = CreateDirectories(config.backup_dir);
    if (usable.ok() && ::access(config.backup_dir.c_str(), W_OK) != 0)
      usable = SystemError("write to " + config.backup_dir);
    if (!usable.ok()) return Rejected("--backup-dir: ", usable.message());
    CloseBackups(config.backup_dir);
  }
  CUBINET_ASSIGN_OR_RETURN(auto access, Access::Open(config.access_file, config.max_rate));
  CUBINET_ASSIGN_OR_RETURN(auto cache, Cache::Open(config.cache));
  std::unique_ptr<WorkSender> work_sender;
  if (!config.fleet_proxy.empty()) {
    CUBINET_ASSIGN_OR_RETURN(
        auto proxy, Proxy::Open(config.fleet_proxy, config.fleet_proxy_ca, cache->NodeTokens()[0]));
    work_sender = std::make_unique<WorkSender>(std::move(proxy), *cache);
  }
  return std::unique_ptr<Node>(
      new Node(config, std::move(access), std::move(cache), std::move(work_sender)));
}

Node::Node(const ServerConfig& config, std::unique_ptr<Access> access, std::unique_ptr<Cache> cache,
           std::unique_ptr<WorkSender> work_sender)
    : config_(config),
      access_(std::move(access)),
      cache_(std::move(cache)),
      work_sender_(std::move(work_sender)),
      compiles_(config.engine, config.max_queue, *cache_, /*runs_any_tool=*/config.per_user),
      transfers_(config.call_bytes(), config.buffer_bytes()) {
  if (work_sender_) compiles_.SendWorkWith(*work_sender_);
  int64_t last = 0;
  const std::string noted = ReadFile(JoinPath(config_.cache.data_dir, kScrubbedFile)).value_or("");
  if (absl::SimpleAtoi(noted, &last) && last >= 0 && last <= std::time(nullptr)) {
    last_scrub_ =
        std::chrono::steady_clock::now() - std::chrono::seconds(std::time(nullptr) - last);
  } else {
    NoteScrub();
  }
  if (config_.scrub_seconds != 0)
    scrubber_.emplace(std::chrono::seconds(1), [this] { ScrubIfDue(); });
}

Node::~Node() { closing_ = true; }

ServerStats Node::Stats() {
  ServerStats stats = compiles_.Stats();
  stats.counters.merge(cache_->Counters());
  stats.counters["transfer_bytes"] = transfers_.used();
  for (std::string& problem : cache_->Problems()) stats.problems.push_back(std::move(problem));
  if (const std::string problem = access_->Problem(); !problem.empty())
    stats.problems.push_back("only earlier grants that the file still names are in force: " +
                             problem);
  if (!work_sender_) return stats;
  stats.counters.merge(work_sender_->Counters());
  if (std::string problem = work_sender_->Problem(); !problem.empty())
    stats.problems.push_back(std::move(problem));
  return stats;
}

void Node::NoteScrub() {
  last_scrub_ = std::chrono::steady_clock::now();
  ReplaceOwnFile(JoinPath(config_.cache.data_dir, kScrubbedFile), absl::StrCat(std::time(nullptr)))
      .IgnoreError();
}

uint64_t Node::Scrub(const std::function<bool()>& go_on) {
  const auto damaged = [&] { return cache_->Counters()["damaged_entries"]; };
  const uint64_t before = damaged();
  cache_->Scrub(go_on);
  const uint64_t found = damaged() - before;
  if (!go_on()) return found;
  NoteScrub();
  compiles_.Count("scrubs");
  spdlog::info("a scrub found {} damaged entries", found);
  return found;
}

void Node::ScrubIfDue() {
  auto rested = std::chrono::steady_clock::now();
  if (rested - last_scrub_.load() < std::chrono::seconds(config_.scrub_seconds)) return;
  Scrub([&] {
    if (std::chrono::steady_clock::now() - rested > kScrubWork) {
      std::this_thread::sleep_for(kScrubRest);
      rested = std::chrono::steady_clock::now();
    }
    return !closing_;
  });
}

absl::StatusOr<std::string> Node::Backup(std::string name) {
  if (config_.backup_dir.empty())
    return absl::FailedPreconditionError("the server was started without --backup-dir");
  if (name.empty()) name = NameOfNow();
  if (!ReleaseName::Of("", name).ok())
    return Rejected("'", name, "' is no name for a backup: write letters, digits and . _ + -");
  const MutexLock lock(backup_mutex_);
  std::string path = JoinPath(config_.backup_dir, name);
  CUBINET_RETURN_IF_ERROR(cache_->Backup(path));
  spdlog::info("made the backup {}", path);
  return path;
}

}  // namespace cubinet
