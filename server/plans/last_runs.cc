#include "server/plans/last_runs.h"

#include "core/types/key_builder.h"

namespace cubinet {
namespace {

// Each takes under 1 KiB.
constexpr size_t kMaxCommands = 20'000;

Digest CommandKey(const v1::Plan& plan) {
  KeyBuilder key("last-run/1");
  key.Add("name", plan.name()).Add("folder", plan.folder());
  key.Add("placeholders", plan.placeholders());
  for (const v1::Plan::Step& step : plan.steps()) {
    for (const std::string& argument : step.arguments()) key.Add("argument", argument);
  }
  return key.Finish();
}

}  // namespace

std::optional<LastRuns::Guesses> LastRuns::Find(const v1::Plan& plan) const {
  const Digest key = CommandKey(plan);
  const MutexLock lock(mutex_);
  const auto known = by_command_.find(key);
  return known == by_command_.end() ? std::nullopt : std::optional(known->second);
}

void LastRuns::Remember(const v1::Plan& plan, Guesses guesses) {
  const Digest key = CommandKey(plan);
  const MutexLock lock(mutex_);
  if (by_command_.size() >= kMaxCommands) by_command_.clear();
  by_command_[key] = std::move(guesses);
}

}  // namespace cubinet
