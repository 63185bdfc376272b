#include "client/build/progress.h"

#include <unistd.h>

#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"

namespace cubinet {
namespace {

using namespace std::chrono_literals;

// Hits at the start of a resumed build say nothing of the compiles that follow.
constexpr auto kRateWindow = 60s;

}  // namespace

Progress::Progress(size_t total)
    : total_(total),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      next_line_(Clock::now() + (on_terminal_ ? 100ms : 1s)),
      samples_({{Clock::now(), 0}}) {}

std::string Progress::TimeLeft(Clock::time_point now) {
  while (samples_.size() > 1 && now - samples_[1].first > kRateWindow) samples_.pop_front();
  const auto [then, done_then] = samples_.front();
  samples_.emplace_back(now, done_);
  const int64_t seconds = (now - then) / (done_ - done_then) * (total_ - done_) / 1s + 1;
  return seconds < 100 ? absl::StrCat(seconds, " s") : absl::StrCat((seconds + 30) / 60, " min");
}

void Progress::Count(bool compiled, bool failed) {
  const MutexLock lock(mutex_);
  const Clock::time_point now = Clock::now();
  if (compiled && compiled_ == 0 && done_ > 0) samples_ = {{now, done_}};
  ++done_;
  compiled_ += compiled ? 1 : 0;
  failed_ += failed ? 1 : 0;
  if (now < next_line_ || done_ == total_ || now == samples_.front().first) return;
  next_line_ = now + (on_terminal_ ? 100ms : 10s);
  line_is_dirty_ = on_terminal_;
  std::cerr << absl::StrCat(on_terminal_ ? kClearLine : "", "[", done_, "/", total_, "] ",
                            compiled_, " compiled, ", failed_, " failed, about ", TimeLeft(now),
                            " left", on_terminal_ ? "" : "\n");
}

void Progress::Clear() {
  const MutexLock lock(mutex_);
  if (line_is_dirty_) std::cerr << kClearLine;
  line_is_dirty_ = false;
}

}  // namespace cubinet
